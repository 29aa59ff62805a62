"""Telling from a DICOM header whether it is of an image that the model judges."""

import re

from pydicom import Dataset, uid

from mammoqc.mammogram import Header
from mammoqc.reading.attributes import identifier, image_type, number, term
from mammoqc.reading.refusal import Refusal
from mammoqc.reading.views import View

_MAMMOGRAM = uid.DigitalMammographyXRayImageStorageForPresentation
_MAY_BE_MAMMOGRAMS = {
    _MAMMOGRAM,
    uid.DigitalXRayImageStorageForPresentation,
    uid.ComputedRadiographyImageStorage,
    uid.SecondaryCaptureImageStorage,
    uid.MultiFrameGrayscaleByteSecondaryCaptureImageStorage,
    uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage,
    uid.MultiFrameTrueColorSecondaryCaptureImageStorage,
}
_FOR_PROCESSING = {
    uid.DigitalMammographyXRayImageStorageForProcessing,
    uid.DigitalXRayImageStorageForProcessing,
}
_TOMOSYNTHESIS = {
    uid.BreastTomosynthesisImageStorage,
    uid.BreastProjectionXRayImageStorageForPresentation,
    uid.BreastProjectionXRayImageStorageForProcessing,
}
_NON_IMAGE_MODALITIES = {"SR", "KO", "PR", "DOC", "SEG"}
_UNTELLING_MODALITIES = {"", "OT", "SC"}
_RADIOGRAPHY = {"CR", "DX", "DR", "RG"}
_BIOPSY = ("STEREO", "PREFIRE", "POSTFIRE", "POSTBIOPSY", "POSTMARKER", "TOMO_SCOUT")
_DESCRIPTIONS = ("BodyPartExamined", "StudyDescription", "SeriesDescription", "ProtocolName")
_DOCUMENT_CONVERSIONS = {"SD", "DRW"}  # a scanned document and a drawing; DF is a digitised film
_OTHER_CONTENT = re.compile(
    r"\b(MASKS?|SEGMENTATIONS?|CROPPED IMAGES?|(DOSE|EXAM) (REPORT|SUMMARY)|QUESTIONNAIRES?"
    r"|PAPERWORK|SCANNED (DOC|FORM)\w*|TEST PATTERNS?|SMPTE|TG ?18)\b"
)


def check_judged(ds: Dataset, header: Header, view: View) -> None:
    """Raise the reason for skipping, if there is one. What a header lacks is never a reason."""
    sop_class, modality, kinds = class_of(ds), term(ds, "Modality"), image_type(ds)
    frames = number(ds, "NumberOfFrames", 1)

    if term(ds, "Manufacturer") == "MAMMOQC":
        raise Refusal("own_result", "The object is one of mammoqc's own results.")
    if modality in _NON_IMAGE_MODALITIES or (_is_known(sop_class) and not is_image(sop_class)):
        raise Refusal("not_an_image", f"The object is not an image{_named(sop_class)}.")
    if is_tomosynthesis(ds) and not (header.synthetic and frames <= 1):
        raise Refusal("tomosynthesis", "Tomosynthesis is not judged.")
    if not _is_of_a_breast(ds, sop_class, view):
        raise Refusal("other_modality", f"The image is not a mammogram{_named(sop_class)}.")
    if term(ds, "ConversionType") in _DOCUMENT_CONVERSIONS:
        raise Refusal("not_a_mammogram", "The image is a scanned document or a drawing.")
    if not is_from_a_detector(ds) and _OTHER_CONTENT.search(term(ds, "SeriesDescription")):
        raise Refusal("not_a_mammogram", "The series is described as something else.")
    intent = term(ds, "PresentationIntentType").replace("_", " ")
    if sop_class in _FOR_PROCESSING or intent == "FOR PROCESSING":
        raise Refusal("for_processing", "Raw For Processing images are not judged.")
    if frames > 1:
        raise Refusal("multi_frame", "Images with several frames are not judged.")
    if kinds & {"SUBTRACTION", "RECOMBINED", "HIGH_ENERGY"}:
        raise Refusal("contrast_enhanced", "Subtraction and high-energy images are not judged.")
    if special := "biopsy" if any(kind.startswith(_BIOPSY) for kind in kinds) else view.special:
        raise Refusal("not_screening_view", f"A {special} view is not a screening view.")
    if term(ds, "QualityControlImage") == "YES":
        raise Refusal("not_screening_view", "An image of a test object is not a screening view.")


def class_of(ds: Dataset) -> uid.UID:
    stated = identifier(ds, "SOPClassUID") or identifier(ds.file_meta, "MediaStorageSOPClassUID")
    return uid.UID(stated)


def is_from_a_detector(ds: Dataset) -> bool:
    """Whether the frame is a digital detector's own, and not a capture or a scan of a film."""
    film = term(ds, "ConversionType") == "DF" or term(ds, "DetectorType") == "FILM"
    return is_image(class_of(ds)) and "Secondary Capture" not in class_of(ds).name and not film


def is_image(sop_class: uid.UID) -> bool:
    return _is_known(sop_class) and bool(re.search("Image Storage|Volume Storage", sop_class.name))


def _is_known(sop_class: uid.UID) -> bool:
    return sop_class.type == "SOP Class"


def _named(sop_class: uid.UID) -> str:
    return f" ({sop_class.name})" if _is_known(sop_class) and sop_class != _MAMMOGRAM else ""


def is_tomosynthesis(ds: Dataset) -> bool:
    sop_class, frames = class_of(ds), number(ds, "NumberOfFrames", 1)
    if sop_class in _TOMOSYNTHESIS:
        return True
    if term(ds, "Modality") not in ("MG", ""):
        return False
    if image_type(ds) & {"TOMOSYNTHESIS", "TOMO_PROJ", "TOMO"}:
        return True
    # The 2D image of a combined exposure may be described as "Tomo" too, but has its own class.
    described = sop_class != _MAMMOGRAM and re.search("TOMO|DBT", term(ds, "SeriesDescription"))
    disguised = frames > 1 or sop_class == uid.CTImageStorage or bool(described)
    return disguised and term(ds, "Modality") == "MG"


def _is_of_a_breast(ds: Dataset, sop_class: uid.UID, view: View) -> bool:
    possible = _MAY_BE_MAMMOGRAMS | _FOR_PROCESSING | _TOMOSYNTHESIS
    if _is_known(sop_class) and sop_class not in possible:
        return False
    modality = term(ds, "Modality")
    if modality == "MG":
        return True
    if modality not in _UNTELLING_MODALITIES | _RADIOGRAPHY:
        return False
    described = " ".join(term(ds, keyword) for keyword in _DESCRIPTIONS)
    if "Mammography" in sop_class.name or view.name or re.search("BREAST|MAMM", described):
        return True
    elsewhere = (
        term(ds, "BodyPartExamined")
        or term(ds, "ViewPosition") in ("AP", "PA", "LL", "RL")
        or re.search("CHEST|THORAX", described)
    )
    return modality in _UNTELLING_MODALITIES and not elsewhere
