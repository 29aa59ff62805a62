"""The UIDs by which a DICOM file names itself. They are the sender's text, and may be empty."""

from dataclasses import dataclass
from pathlib import Path

from mammoqc.reading.attributes import identifier
from mammoqc.reading.container import Container
from mammoqc.reading.formats import DICOM, identify
from mammoqc.reading.refusal import Refusal
from mammoqc.reading.triage import class_of


@dataclass(frozen=True)
class Identity:
    sop_class: str = ""
    instance: str = ""
    series: str = ""
    study: str = ""


def identity_of(path: Path) -> Identity:
    """A damaged header gives what came before the damage, and another kind of file nothing."""
    with path.open("rb") as file:
        try:
            if identify(file, "") != DICOM:
                return Identity()
        except Refusal:
            return Identity()
        ds = Container(file).dataset
    return Identity(
        str(class_of(ds)),
        identifier(ds, "SOPInstanceUID") or identifier(ds.file_meta, "MediaStorageSOPInstanceUID"),
        identifier(ds, "SeriesInstanceUID"),
        identifier(ds, "StudyInstanceUID"),
    )
