"""All that is measured, checked and graded of one image, beside the detectors."""

from dataclasses import dataclass

from mammoqc.checks.base import MeasuredImage
from mammoqc.checks.grading import check_image, grade_image, inadequate_hints
from mammoqc.checks.rules import Rules
from mammoqc.imaging.preprocessing import Case, bounds_or_all
from mammoqc.measurements.compression import compression_values
from mammoqc.measurements.detail import detail_values
from mammoqc.measurements.positioning import Positioning, Values
from mammoqc.result import Check, Grade, Hint


@dataclass(frozen=True)
class ImageQuality:
    values: Values
    checks: dict[str, Check]
    grade: Grade | None
    hints: list[Hint]  # of an inadequate image, with boxes in the stored image's pixels


def image_quality(
    case: Case, positioning: Positioning, rules: Rules, *, implant: bool = False
) -> ImageQuality:
    mammogram = case.mammogram
    values = positioning.values | detail_values(mammogram.detail) | compression_values(case)
    image = MeasuredImage(
        mammogram.header,
        positioning.view,
        values,
        positioning.landmarks,
        implant,
        detail=mammogram.detail,
    )
    checks = check_image(image, rules)
    box = mammogram.pose.stored_box(bounds_or_all(case.breast), case.breast.shape)
    hints = inadequate_hints(checks, rules, box)
    grade: Grade | None = "inadequate" if case.blank else grade_image(checks, rules)
    return ImageQuality(values, checks, grade, hints)
