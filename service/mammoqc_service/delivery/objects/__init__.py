"""The DICOM objects that go back to an archive."""

from io import BytesIO

from pydicom import Dataset

from mammoqc_service.delivery.objects.capture import capture
from mammoqc_service.delivery.objects.draft import SOP_CLASSES, Draft
from mammoqc_service.delivery.objects.key_object import key_object
from mammoqc_service.delivery.objects.report import report
from mammoqc_service.delivery.transport import OutgoingItem

__all__ = ["SOP_CLASSES", "build", "encode"]

_BUILDERS = {"report": report, "key_object": key_object, "capture": capture}


def build(outgoing: OutgoingItem) -> Dataset:
    """The same item always gives the same bytes."""
    draft = Draft(outgoing)
    return draft.personalise(_BUILDERS[outgoing.item.kind](draft))


def encode(ds: Dataset) -> bytes:
    file = BytesIO()
    ds.save_as(file, enforce_file_format=True)
    return file.getvalue()
