"""All that is measured, checked and graded of one image, beside the detectors."""

from dataclasses import dataclass

from mammoqc.checks.base import MeasuredImage
from mammoqc.checks.grading import answer_checks, as_checks, faults, grade_image, hints_of
from mammoqc.checks.rules import Rules
from mammoqc.imaging.preprocessing import Case, bounds_or_all
from mammoqc.measurements.compression import compression_values
from mammoqc.measurements.detail import detail_values
from mammoqc.measurements.exposure import exposure_values
from mammoqc.measurements.missing_part import find_missing_part
from mammoqc.measurements.positioning import Positioning, Values
from mammoqc.result import Check, Grade, Hint


@dataclass(frozen=True)
class ImageQuality:
    values: Values
    checks: dict[str, Check]
    grade: Grade | None
    hints: list[Hint]  # of an inadequate image, with boxes in the stored image's pixels
    spoiled: bool  # so badly that the detectors cannot be trusted


def image_quality(
    case: Case, positioning: Positioning, rules: Rules, *, implant: bool = False
) -> ImageQuality:
    mammogram = case.mammogram
    values = positioning.values | detail_values(mammogram.detail) | compression_values(case)
    missing = find_missing_part(case)
    cut = round(missing.cut_ratio, 3) if missing else None if case.blank else 0.0
    values |= exposure_values(case) | {"missing_part_cut_ratio": cut}
    image = MeasuredImage(
        mammogram.header,
        positioning.view,
        values,
        positioning.landmarks,
        implant,
        detail=mammogram.detail,
        missing_part=missing,
    )
    answers = answer_checks(image, rules)
    checks = as_checks(answers)
    box = mammogram.pose.stored_box(bounds_or_all(case.breast), case.breast.shape)
    found, spoiled = faults(answers, rules)
    grade: Grade | None = "inadequate" if case.blank else grade_image(checks, rules)
    return ImageQuality(values, checks, grade, hints_of(found, box), spoiled)
