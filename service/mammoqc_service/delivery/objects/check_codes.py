"""The codes for grades, advice and unmet checks. The last are of CID 6041 wherever it has one."""

from typing import get_args

from pydicom.sr.coding import Code

from mammoqc.advice.base import Action
from mammoqc.result import Check, Grade
from mammoqc_service.delivery.objects.terms import SCHEME

GRADE = Code("GRADE", SCHEME, "Quality grade")
ADVICE = Code("ADVICE", SCHEME, "Advice on the study")
QUALITY_FINDING = Code("111052", "DCM", "Quality Finding")
GRADES: dict[Grade | None, Code] = {
    **{grade: Code(grade.upper(), SCHEME, grade.capitalize()) for grade in get_args(Grade)},
    None: Code("NOT_GRADED", SCHEME, "Not graded"),
}
ACTIONS = {action: Code(action.upper(), SCHEME, action.capitalize()) for action in get_args(Action)}

_POSITIONING = Code("111209", "DCM", "Positioning")
_MUSCLE = Code("111197", "DCM", "MLO Insufficient pectoral muscle")
_MARKER = Code("111183", "DCM", "View and Laterality Marker is incorrect")
BY_CHECK = {
    "pectoral_to_pnl": _MUSCLE,
    "pectoral_shape": _MUSCLE,
    "pectoral_shown": _MUSCLE,
    "no_sagging": Code(
        "111199", "DCM", "MLO Poor separation of deep and superficial breast tissues"
    ),
    "inframammary_fold": Code("111201", "DCM", "MLO Inframammary fold is not open"),
    "nipple_in_midline": Code("111203", "DCM", "CC Nipple not centered on image"),
    "pnl_match": Code(
        "111204", "DCM", "CC Posterior nipple line does not measure within 1 cm of MLO"
    ),
    "nipple_in_profile": Code("111205", "DCM", "Nipple not in profile"),
    "compression": Code("111196", "DCM", "Inadequate compression"),
    "sharpness": Code("111210", "DCM", "Motion blur"),
    "grid_lines": Code("111208", "DCM", "Grid artifact(s)"),
    "dead_pixels": Code("111214", "DCM", "Detector artifact(s)"),
    "view_label": _MARKER,
    "side_label": _MARKER,
}
ON_MLO = {
    "fat_behind_gland": Code(
        "111198", "DCM", "MLO No fat is visualized posterior to fibroglandular tissues"
    )
}


def code_of(name: str, check: Check, view: str | None = None) -> Code:
    """Of an unmet check. Without a code of its own, it gets that of its attribute."""
    if code := BY_CHECK.get(name) or (view == "MLO" and ON_MLO.get(name)):
        return code
    if check.attribute == "positioning":
        return _POSITIONING
    return Code(check.attribute.upper(), SCHEME, check.attribute.replace("_", " ").capitalize())
