"""What is measured. A rate divides one of an entry's counts by another, and a mean has sums."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import pairwise
from typing import Literal, get_args

from pydantic import BaseModel, Field

from mammoqc.advice.base import NoRepeatReason, RepeatReason
from mammoqc.checks.registry import IMAGE_CHECKS, STUDY_CHECKS
from mammoqc.result import Grade
from mammoqc_service.quality.intervals import Mean, Rate
from mammoqc_service.quality.totals import Counts

Section = Literal[
    "grades", "checks", "pressure", "dose", "repeats", "studies", "flags", "agreement"
]
Exposure = Literal["2d", "sweep"]
UNSTATED = "unstated"  # the reason of a repeat that nobody gave, and that no fault explains
_KPA = (5, 7, 10, 15, 20)  # where the bands meet
_MM = (30, 40, 50, 60, 70, 80)
_PARTS = 100  # a value is summed in hundredths, so that taking it out again is exact

_CHECKS = {
    "breast_in_field": "Breast in the field",
    "pectoral_to_pnl": "Muscle down to the nipple line",
    "pectoral_shown": "Muscle shown",
    "pectoral_shape": "Muscle wide, not concave",
    "nipple_in_midline": "Nipple in the midline",
    "fat_behind_gland": "Fat behind the gland",
    "pnl_match": "CC as deep as MLO",
    "dead_pixels": "No dead pixels",
    "grid_lines": "No grid lines",
}
_REASONS = {UNSTATED: "no reason given", "not_tolerated": "she could not tolerate it"}
_EXPOSURES: dict[Exposure, str] = {"2d": "2D", "sweep": "Tomosynthesis"}


class Measure(BaseModel):
    key: str
    section: Section
    title: str
    subject: Literal["image", "study"] = Field("image", description="What it counts")
    of: str | None = Field(None, description="The key of a rate's denominator. Null for a mean.")
    unit: str | None = Field(None, description="Of a mean")


def check_title(name: str) -> str:
    return _CHECKS.get(name) or name.replace("_", " ").capitalize()


def pressure_key(kpa: float) -> str:
    return f"pressure:{_bands(_KPA)[bisect_right(_KPA, kpa)]}"


def dose_key(exposure: Exposure, thickness_mm: float) -> str:
    return f"dose:{exposure}:{_bands(_MM)[bisect_right(_MM, thickness_mm)]}"


def observed(key: str, value: float) -> Counts:
    """The counts that add one value to a mean."""
    parts = round(value * _PARTS)
    return {key: 1, f"sum:{key}": parts, f"squares:{key}": parts**2} if parts else {key: 1}


def rates(counts: Counts, programme: Counts | None = None) -> dict[str, Rate]:
    """Those that have a denominator."""
    found = {}
    for key, of in DENOMINATORS.items():
        if of in counts:
            usual = programme.get(key, 0) / programme[of] if programme else None
            found[key] = Rate.from_counts(counts.get(key, 0), counts[of], usual)
    return found


def means(counts: Counts) -> dict[str, Mean]:
    return {
        key: Mean.from_sums(
            counts[key],
            counts.get(f"sum:{key}", 0) / _PARTS,
            counts.get(f"squares:{key}", 0) / _PARTS**2,
        )
        for key, measure in MEASURES.items()
        if measure.unit and key in counts
    }


def _bands(edges: tuple[int, ...]) -> list[str]:
    between = (f"{low}_to_{high}" for low, high in pairwise(edges))
    return [f"under_{edges[0]}", *between, f"{edges[-1]}_or_more"]


def _rate(section: Section, key: str, of: str, title: str, *, study: bool = False) -> Measure:
    return Measure(
        key=key, section=section, title=title, of=of, subject="study" if study else "image"
    )


def _words(name: str) -> str:
    return _REASONS.get(name) or name.replace("_", " ")


def _measures() -> Iterator[Measure]:
    for grade in get_args(Grade):
        yield _rate("grades", f"grade:{grade}", "graded", grade.capitalize())
    yield _rate("grades", "grade:none", "images", "No grade")

    for name in (*IMAGE_CHECKS, *STUDY_CHECKS):
        title, study = check_title(name), name in STUDY_CHECKS
        yield _rate("checks", f"unmet:{name}", f"told:{name}", title, study=study)
        yield _rate("agreement", f"agreed:{name}", f"assessed:{name}", title, study=study)
        unmet = f"agreed_unmet:{name}", f"assessed_unmet:{name}", f"{title}, where called unmet"
        yield _rate("agreement", *unmet, study=study)
    yield _rate("agreement", "agreed:grade", "assessed:grade", "Grade")

    yield Measure(key="pressure", section="pressure", title="Mean pressure", unit="kPa")
    for band in _bands(_KPA):
        yield _rate("pressure", f"pressure:{band}", "pressure", f"{_words(band).capitalize()} kPa")
    for exposure, kind in _EXPOSURES.items():
        for band in _bands(_MM):
            key, title = f"dose:{exposure}:{band}", f"{kind}, {_words(band)} mm"
            yield Measure(key=key, section="dose", title=title, unit="mGy")

    yield _rate("repeats", "repeated", "images", "Images repeated")
    for reason in (*get_args(RepeatReason), UNSTATED):
        yield _rate("repeats", f"repeated:{reason}", "images", f"Repeated: {_words(reason)}")
    yield _rate("studies", "incomplete", "studies", "Incomplete", study=True)
    yield _rate("studies", "with_repeat", "studies", "With a repeat", study=True)
    for reason in get_args(NoRepeatReason):
        title = f"Not repeated: {_words(reason)}"
        yield _rate("studies", f"not_repeated:{reason}", "studies", title, study=True)
    yield _rate("studies", "sampled", "studies", "Drawn for review", study=True)
    yield _rate("studies", "reviewed", "sampled", "Drawn and reviewed", study=True)

    yield _rate("flags", "flagged", "images", "Flagged")
    yield _rate("flags", "flagged:outlier", "flagged", "Flags confirmed")
    yield _rate("flags", "flagged:inlier", "flagged", "Flags dismissed")
    yield _rate("flags", "flagged:uncertain", "flagged", "Flags judged unsure")
    yield _rate("flags", "flagged:open", "flagged", "Flags not yet judged")
    yield _rate("flags", "flagged:expected", "flagged", "Flags that need no verdict")


MEASURES = {measure.key: measure for measure in _measures()}
DENOMINATORS = {key: measure.of for key, measure in MEASURES.items() if measure.of}
