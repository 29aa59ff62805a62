"""Rendering the HTML templates, in which all that is filled in stays text."""

import math
from collections.abc import Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from mammoqc_training.evaluation import wording


def render(template: str, **context: Any) -> str:
    environment = Environment(
        loader=PackageLoader("mammoqc_training.evaluation"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "number": wording.number,
        "counted": wording.counted,
        "spoken": wording.spoken,
        "thousands": "{:,}".format,
        "steps": _steps,
        "log10": math.log10,
    }
    return environment.get_template(template).render(context)


def _steps(heights: Sequence[float], width: float, height: float) -> list[str]:
    """SVG points of a staircase through evenly spaced shares, since nothing lies between steps."""
    points = []
    for i, share in enumerate(heights):
        for x in (i, min(i + 1, len(heights) - 1)):
            points.append(f"{x * width / (len(heights) - 1):.1f},{(1 - share) * height:.1f}")
    return points
