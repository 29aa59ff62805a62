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


def _value(result: Result, measurement: str) -> float | None:
    label = result.checks.get("view_label")
    return None if label and label.met is False else result.measurements.get(measurement)
