"""What all objects share: their identity, their patient and the images that they refer to.

highdicom builds each for an anonymous patient and images of one class, since it refuses private
classes and much else that real headers hold, and would encode the names again. `personalise` then
puts in the values that the images came with.
"""

import re
import uuid
from importlib.metadata import version
from typing import Any

import highdicom as hd
from pydicom import DataElement, Dataset, config, uid
from pydicom.datadict import dictionary_VR

from mammoqc_service.delivery.payloads import Examination, Subject
from mammoqc_service.delivery.transport import OutgoingItem

SOP_CLASSES = {
    "report": uid.EnhancedSRStorage,
    "key_object": uid.KeyObjectSelectionDocumentStorage,
    "capture": uid.SecondaryCaptureImageStorage,
}
MANUFACTURER = "mammoqc"  # by which the reader knows these objects when an archive forwards them
ANY_IMAGE = uid.DigitalMammographyXRayImageStorageForPresentation  # until `personalise`
_DEVICE_UID = "2.25.199597358233228800977208305046964984630"
_FIRST_SERIES_NUMBER = 9000
_ALWAYS_PRESENT = (
    "PatientName",
    "PatientID",
    "PatientBirthDate",
    "PatientSex",
    "StudyDate",
    "StudyTime",
    "StudyID",
    "AccessionNumber",
    "ReferringPhysicianName",
)
_WELL_FORMED = {"DA": r"\d{8}", "TM": r"\d\d(\d\d(\d\d(\.\d{1,6})?)?)?", "CS": r"[MFO]"}
_OLD_SEPARATORS = {"DA": "[.-]", "TM": ":", "CS": " "}


class Draft:
    def __init__(self, outgoing: OutgoingItem) -> None:
        self.item = outgoing.item
        self.examination = Examination.model_validate_json(outgoing.payload)
        self.predecessor = None
        if earlier := outgoing.predecessor:
            sop_class = SOP_CLASSES[earlier.kind]
            self.predecessor = self._reference(
                sop_class, str(earlier.series_instance_uid), earlier.uid
            )

    def source(self, subject: Subject) -> Dataset:
        instance = str(subject.result.sop_instance_uid)
        ds = self._reference(ANY_IMAGE, subject.series_instance_uid, instance)
        ds.Rows = ds.Columns = None  # highdicom tells an image by these
        return ds

    def sources(self) -> list[Dataset]:
        """One for each UID, even if several images have it."""
        found = map(self.source, self.examination.subjects)
        return list({ds.SOPInstanceUID: ds for ds in found}.values())

    def arguments(self, description: str) -> dict[str, Any]:
        """For the constructor of any of the objects."""
        revision = self.item.revision
        place = list(SOP_CLASSES).index(self.item.kind) + 1
        return {
            "series_instance_uid": self.item.series_instance_uid,
            "series_number": _FIRST_SERIES_NUMBER + 10 * (revision - 1) + place,
            "series_description": description + (f", revision {revision}" if revision > 1 else ""),
            "sop_instance_uid": self.item.uid,
            "instance_number": self.examination.instance_number,
            "manufacturer": MANUFACTURER,
            "manufacturer_model_name": MANUFACTURER,
            "software_versions": version("mammoqc"),
            "transfer_syntax_uid": uid.ExplicitVRLittleEndian,
        }

    def personalise(self, ds: Dataset) -> Dataset:
        patient, moment = self.examination.patient, self.examination.written_at
        if character_set := patient["SpecificCharacterSet"]:
            ds.add(_unchecked("SpecificCharacterSet", character_set.split("\\")))
        for keyword in patient.keys() - {"SpecificCharacterSet", "PatientOrientation"}:
            ds.add(_as_sent(keyword, patient[keyword]))
        subjects = self.examination.subjects
        classes = {subject.result.sop_instance_uid: subject.sop_class_uid for subject in subjects}
        for item in [item for each in ds.iterall() if each.VR == "SQ" for item in each.value]:
            if (named := item.get("ReferencedSOPInstanceUID")) and named in classes:
                item.ReferencedSOPClassUID = classes[named]
        for event in ("InstanceCreation", "Series", "Content"):
            setattr(ds, f"{event}Date", f"{moment:%Y%m%d}")
            setattr(ds, f"{event}Time", f"{moment:%H%M%S}")
        for equipment in ds.ContributingEquipmentSequence:  # highdicom notes itself, and the time
            equipment.ContributionDateTime = f"{moment:%Y%m%d%H%M%S%z}"
        return ds

    def _reference(self, sop_class: str, series: str, instance: str) -> Dataset:
        ds = Dataset()
        for keyword in _ALWAYS_PRESENT:
            setattr(ds, keyword, None)
        ds.StudyInstanceUID = self.examination.study_instance_uid
        ds.SeriesInstanceUID, ds.SOPInstanceUID, ds.SOPClassUID = series, instance, sop_class
        return ds


def observer() -> hd.sr.ObserverContext:
    device = hd.sr.DeviceObserverIdentifyingAttributes(uid=_DEVICE_UID, name=MANUFACTURER)
    return hd.sr.ObserverContext(hd.sr.CodedConcept("121007", "DCM", "Device"), device)


def derived_uid(*parts: object) -> str:
    return f"2.25.{uuid.uuid5(uuid.NAMESPACE_OID, repr(parts)).int}"


def _as_sent(keyword: str, value: str) -> DataElement:
    """Names and ids stay as they are. A date, time or sex is mended, or else left empty."""
    if (vr := dictionary_VR(keyword)) not in _WELL_FORMED:
        return _unchecked(keyword, value.encode("latin-1"))
    value = re.sub(_OLD_SEPARATORS[vr], "", value).upper()
    return _unchecked(keyword, value if re.fullmatch(_WELL_FORMED[vr], value, re.ASCII) else None)


def _unchecked(keyword: str, value: object) -> DataElement:
    return DataElement(keyword, dictionary_VR(keyword), value, validation_mode=config.IGNORE)
