"""The Header of a DICOM data set."""

import re
from typing import Literal

from pydicom import Dataset

from mammoqc.mammogram import Header
from mammoqc.reading.acquisition import acquisition_of
from mammoqc.reading.attributes import holder, identifier, image_type, term, text, texts
from mammoqc.reading.views import View

_SYNTHETIC_NAMES = re.compile(
    r"\b[CS][-_ ]?VIEW|V[-_ ]?PREVIEW|(INTELLIGENT|INSIGHT) ?2D|(?<!TOMO)SYNTHE"
)


def header_of(ds: Dataset, view: View) -> Header:
    instance = identifier(ds, "SOPInstanceUID")
    synthetic = "GENERATED_2D" in image_type(ds) or bool(
        _SYNTHETIC_NAMES.search(term(ds, "SeriesDescription"))
    )
    return Header(
        sop_instance_uid=instance or identifier(ds.file_meta, "MediaStorageSOPInstanceUID") or None,
        series_instance_uid=identifier(ds, "SeriesInstanceUID") or None,
        study_instance_uid=identifier(ds, "StudyInstanceUID") or None,
        patient_id=text(ds, "PatientID") or None,
        site=text(ds, "InstitutionName") or None,
        device=_device(ds) or None,
        laterality=_laterality(ds) or view.laterality,
        view=view.name,
        orientation=tuple(value.upper() for value in texts(ds, "PatientOrientation")),
        implant_declared={"YES": True, "NO": False}.get(term(ds, "BreastImplantPresent")),
        implant_displaced=view.implant_displaced,
        partial_view=view.partial,
        supplementary_view=view.supplementary,
        synthetic=synthetic,
        exposure_aborted=term(ds, "ExposureStatus") == "ABORTED",
        acquisition=acquisition_of(ds, synthetic=synthetic),
    )


def _device(ds: Dataset) -> str:
    unit = text(ds, "DeviceSerialNumber") or text(ds, "StationName")
    return " ".join(
        filter(None, [text(ds, "Manufacturer"), text(ds, "ManufacturerModelName"), unit])
    )


def _laterality(ds: Dataset) -> Literal["L", "R"] | None:
    stated = (
        term(ds, "ImageLaterality")
        or term(holder(ds, "FrameAnatomySequence"), "FrameLaterality")
        or term(ds, "Laterality")  # of the series, so the least to be trusted
    )
    return "L" if stated in ("L", "LEFT") else "R" if stated in ("R", "RIGHT") else None
