"""The Secondary Capture: a flagged image's preview with its findings drawn on it."""

import re

import highdicom as hd
from pydicom import Dataset
from pydicom.sr.coding import Code

from mammoqc_service.delivery.objects import terms
from mammoqc_service.delivery.objects.draft import Draft
from mammoqc_service.delivery.objects.drawing import draw

_SOURCE = Code("121322", "DCM", "Source image for image processing operation")
_REPLACED = Code("REPLACED", terms.SCHEME, "Replaced capture")


def capture(draft: Draft) -> Dataset:
    examination, [subject] = draft.examination, draft.examination.subjects
    assert examination.picture is not None
    ds = hd.sc.SCImage(
        draw(examination.picture, subject.result),
        hd.PhotometricInterpretationValues.RGB,
        bits_allocated=8,
        coordinate_system=hd.CoordinateSystemNames.PATIENT,
        study_instance_uid=examination.study_instance_uid,
        patient_orientation=("A", "F"),  # highdicom requires one, of single letters
        **draft.arguments("Quality control, not for diagnosis"),
    )
    orientation = examination.patient.get("PatientOrientation", "")
    known = re.fullmatch(r"[APRLHF]{1,3}\\[APRLHF]{1,3}", orientation)
    ds.PatientOrientation = orientation.split("\\") if known else []
    # With no view and no modality of MG, no hanging protocol takes it for a mammogram.
    ds.ImageLaterality = subject.result.laterality or "U"
    ds.ConversionType, ds.BurnedInAnnotation = "WSD", "YES"  # the preview may show a label
    ds.LossyImageCompression, ds.LossyImageCompressionMethod = "01", "ISO_10918_1"
    ds.ImageComments = f"{terms.verdict(subject)} {terms.NOT_FOR_DIAGNOSIS}"
    ds.DerivationDescription = "Reduced, with findings drawn on it. Not for diagnosis."
    ds.SourceImageSequence = [_reference(draft.source(subject), _SOURCE)]
    if draft.predecessor:
        ds.ReferencedImageSequence = [_reference(draft.predecessor, _REPLACED)]
    del ds.DateOfSecondaryCapture, ds.TimeOfSecondaryCapture  # they would differ on a retry
    return ds


def _reference(image: Dataset, purpose: Code) -> Dataset:
    item = Dataset()
    item.ReferencedSOPClassUID = image.SOPClassUID
    item.ReferencedSOPInstanceUID = image.SOPInstanceUID
    item.PurposeOfReferenceCodeSequence = [hd.sr.CodedConcept.from_code(purpose)]
    return item
