"""Figures as text."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mammoqc_training.evaluation.resampling import Figure

UNDEFINED = "n/a"
COMPARED = {
    "flags": "Flags",
    "outliers_found": "Outliers found",
    "false_flags": "False flags",
    "first_hint_right": "First hint right",
}


def number(value: float | None, percent: bool = False, signed: bool = False) -> str:
    if value is None:
        return UNDEFINED
    shown, digits = (100 * value, 1) if percent else (value, 2)
    shown = round(shown, digits) + 0.0  # no "-0.00"
    return f"{shown:{'+' if signed and shown else ''}.{digits}f}{'%' if percent else ''}"


def interval(figure: Figure, percent: bool = False, signed: bool = False) -> str:
    if figure["value"] is None:
        return UNDEFINED
    low, high = (number(end, percent, signed) for end in (figure["low"], figure["high"]))
    return f"{number(figure['value'], percent, signed)} ({low} to {high})"


def rate(figure: Figure) -> str:
    return f"{number(figure['value'], percent=True)} ({figure['count']:,} of {figure['of']:,})"


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"


def spoken(name: str) -> str:
    return name.replace("burned_in", "burned-in").replace("_", " ")


def comparison(summary: dict[str, Any], out: Path) -> Iterator[str]:
    """The lines that `mammoqc compare` prints."""
    yield f"{'':16}  {'Of':>7}  {'Current':>7}  {'Candidate':>9}  Difference"
    for key, title in COMPARED.items():
        row = summary[key]
        counts = f"{row['of']:7,}  {row['current']:7,}  {row['candidate']:9,}"
        yield f"{title:16}  {counts}  {_whole(row['difference'])}"
    for caveat in summary["caveats"]:
        yield f"! {caveat}"
    if waiting := summary["counts"]["to_review"]:
        yield (
            f"! Only one model flags {counted(waiting, 'image')} without a verdict, which the "
            f"outliers found and false flags above leave out. See {out / summary['review_file']}."
        )
    yield summary["reason"]


def _whole(figure: Figure) -> str:
    ends = figure["value"], figure["low"], figure["high"]
    value, low, high = (f"{n:+}" if (n := round(end or 0)) else "0" for end in ends)
    return f"{value} ({low} to {high})"
