"""Comparing two views of a study."""

from mammoqc.checks.base import Answer, Views
from mammoqc.result import Result

NOT_MEASURED = Answer(
    None, "A nipple or muscle was not found, a view is mislabelled, or no pixel spacing is stated."
)


def pairs(views: Views, *names: tuple[str, str]) -> list[tuple[str, str]]:
    """Those of the named pairs of which the study has both views."""
    return [(one, other) for one, other in names if one in views and other in views]


def difference(one: Result, other: Result, measurement: str) -> float | None:
    first, second = _value(one, measurement), _value(other, measurement)
    return None if first is None or second is None else first - second


def view_name(result: Result) -> str | None:
    return result.laterality + result.view if result.laterality and result.view else None


def is_mislabelled(result: Result) -> bool:
    label = result.checks.get("view_label")
    return label is not None and label.met is False


def _value(result: Result, measurement: str) -> float | None:
    return None if is_mislabelled(result) else result.measurements.get(measurement)
