"""The codes and words for findings. All is ASCII, which every character set includes."""

import unicodedata

from pydicom.sr.coding import Code

from mammoqc.advice.base import Resolution
from mammoqc.result import Category, Hint, Result
from mammoqc_service.delivery.payloads import Examination, Subject

SCHEME = "99MAMMOQC"  # for what the standard has no code for
NOT_FOR_DIAGNOSIS = "Automatic quality control. Not for diagnosis."

SCORE = Code("SCORE", SCHEME, "Outlier score")
THRESHOLD = Code("THRESHOLD", SCHEME, "Outlier score threshold")
OUTCOME = Code("OUTCOME", SCHEME, "Quality control outcome")
CATEGORY = Code("CATEGORY", SCHEME, "Quality control category")
EXPECTED = Code("EXPECTED", SCHEME, "Declared in the image header")
MISSING_VIEW = Code("MISSING_VIEW", SCHEME, "Missing view")
REPEATED_VIEW = Code("REPEATED_VIEW", SCHEME, "Repeated view")
OUTCOMES = {
    "pass": Code("PASS", SCHEME, "Passed"),
    "flag": Code("FLAG", SCHEME, "Flagged for a look"),
    "unjudged": Code("UNJUDGED", SCHEME, "Not judged"),
}
RESOLUTION = Code("RESOLUTION", SCHEME, "Resolution of the flag")
RESOLUTIONS: dict[Resolution, Code] = {
    "mended": Code("MENDED", SCHEME, "Mended by a repeat"),
    "dismissed": Code("DISMISSED", SCHEME, "Dismissed by a reviewer"),
}
KINDS = {
    "fault": Code("FAULT", SCHEME, "Technical fault"),
    "device": Code("DEVICE", SCHEME, "Device in the body"),
    "finding": Code("FINDING", SCHEME, "Unusual appearance"),
}
CATEGORIES: dict[Category, Code] = {
    "implant": Code("IMPLANT", SCHEME, "Implant"),
    "pacemaker": Code("PACEMAKER", SCHEME, "Pacemaker"),
    "loop_recorder": Code("LOOP_RECORDER", SCHEME, "Loop recorder"),
    "improper_radiography": Code("RADIOGRAPHY", SCHEME, "Improper radiography"),
    "atypical_lesion": Code("ATYPICAL", SCHEME, "Atypical region"),
    "incorrect_exposure": Code("EXPOSURE", SCHEME, "Incorrect exposure"),
    "improper_placement": Code("PLACEMENT", SCHEME, "Improper placement"),
    "paddle": Code("PADDLE", SCHEME, "Paddle"),
    "other": Code("OTHER", SCHEME, "Unusual image"),
}
_ARTEFACT = Code("111215", "DCM", "Artifact(s) other than grid or detector artifact")
# Of CID 7011. Exposure has none: a processed image does not show whether the dose was high or low.
REASONS: dict[Category, Code] = {
    "improper_placement": Code("111209", "DCM", "Positioning"),
    "improper_radiography": Code("111207", "DCM", "Image artifact(s)"),
    "paddle": _ARTEFACT,
}
FINDINGS: dict[Category, Code] = {
    **CATEGORIES,
    **REASONS,
    "implant": Code("40388003", "SCT", "Implant"),
    "pacemaker": Code("118378005", "SCT", "Cardiac Pacemaker"),
    "paddle": Code("129460009", "SCT", "Compression paddle"),
}


def plain(text: str) -> str:
    """Without backslash and tilde either, whose places JIS X 0201 gives to other signs."""
    letters = unicodedata.normalize("NFKD", text)
    return "".join(c for c in letters if " " <= c < "~" and c != "\\").strip()


def name_of(result: Result) -> str:
    return plain(f"{result.laterality or ''}{result.view or ''}") or "Image"


def label(hint: Hint) -> str:
    expected = ", expected" if hint.expected else ""
    return f"{CATEGORIES[hint.category].meaning} ({hint.confidence:.0%}{expected})"


def verdict(subject: Subject) -> str:
    result = subject.result
    if result.outcome == "unjudged":
        return plain(f"{name_of(result)}: not judged. {result.reason or ''}")
    found = ", ".join(map(label, result.hints)) or OUTCOMES[result.outcome].meaning
    if subject.resolution:
        found += f". {RESOLUTIONS[subject.resolution].meaning}, so this is no quality issue"
    return f"{name_of(result)}: {found}."


def remarks(examination: Examination) -> list[str]:
    lists = {"Missing": examination.missing_views, "Repeated": examination.repeated_views}
    found = [f"{name} views: {', '.join(views)}." for name, views in lists.items() if views]
    if advice := examination.advice:
        found.append(f"Advice: {advice.action}.")
        found += [plain(f"{about.view}: {' '.join(about.reasons)}") for about in advice.views]
    if examination.uncovered:
        found.append(f"Images of the study that are not covered here: {examination.uncovered}.")
    return found
