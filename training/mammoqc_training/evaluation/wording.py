"""Figures as text."""

from mammoqc_training.evaluation.resampling import Figure

UNDEFINED = "n/a"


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
