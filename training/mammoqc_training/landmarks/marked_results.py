"""The result that an image would get if its landmarks were the marked ones."""

import numpy as np

from mammoqc.checks.quality import image_quality
from mammoqc.checks.registry import IMAGE_CHECKS
from mammoqc.checks.rules import Rules
from mammoqc.errors import MammoqcError
from mammoqc.imaging.preprocessing import Case
from mammoqc.mammogram import Point
from mammoqc.measurements.anatomy import Anatomy
from mammoqc.measurements.geometry import MuscleLine
from mammoqc.measurements.positioning import positioning_of, turned_over
from mammoqc.result import Check, Result
from mammoqc_training.landmarks.marks import Marks

_MOST_OUTSIDE = 0.05  # of the image's size
# The checks that follow from marked points, and the landmarks that each needs.
FROM_POINTS = {
    "pectoral_shown": {"muscle_edge"},
    "pectoral_shape": {"muscle_edge"},
    "pectoral_to_pnl": {"muscle_edge", "nipple"},
    "nipple_in_midline": {"nipple"},
}


def marked_result(case: Case, marks: Marks, view: str | None, rules: Rules) -> Result:
    """A check that the marks do not decide is neither met nor unmet."""
    anatomy = _anatomy(case, marks)
    edge = anatomy.muscle_edge
    if view == "MLO" and edge is not None and MuscleLine.along(edge, -np.inf).angle < 0:
        case = turned_over(case)
        anatomy = _anatomy(case, marks)
    header, positioning = case.mammogram.header, positioning_of(anatomy, case, view)
    measured = image_quality(case, positioning, rules).checks
    answers: dict[str, bool | None] = dict.fromkeys(measured)
    for name, needed in FROM_POINTS.items():
        if name in measured and needed <= marks.points.keys():
            answers[name] = measured[name].met
    if marks.view and header.view:
        answers["view_label"] = marks.view == header.view
    return Result.about(
        header,
        "scored",
        view=header.view or view,
        landmarks=positioning.landmarks,
        measurements=positioning.values,
        checks={
            name: Check(attribute=IMAGE_CHECKS[name].attribute, met=met, evidence="As marked.")
            for name, met in (answers | dict(marks.judgements)).items()
        },
    )


def _anatomy(case: Case, marks: Marks) -> Anatomy:
    size = case.mammogram.pose.columns, case.mammogram.pose.rows
    for landmark, points in marks.points.items():
        if np.any(np.abs(points / size - 0.5) > 0.5 + _MOST_OUTSIDE):
            raise MammoqcError(f"line {marks.row.line} of the marks: {landmark} is off the image")

    def on_frame(landmark: str) -> list[Point]:
        pose, shape = case.mammogram.pose, case.breast.shape
        return [pose.working_point(point, shape) for point in marks.points.get(landmark, ())]

    edge = on_frame("muscle_edge")
    if edge and np.ptp(np.array(edge)[:, 1]) < 1:
        raise MammoqcError(
            f"line {marks.row.line} of the marks: the muscle must run along the chest wall"
        )
    return Anatomy(
        next(iter(on_frame("nipple")), None),
        next(iter(on_frame("inframammary_fold")), None),
        np.array(edge) if edge else None,
        signs={},
    )
