"""What a study holds, and which of that is worth fetching."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from pydicom import Dataset, uid

from mammoqc.reading.attributes import identifier, number, term
from mammoqc.reading.triage import is_image
from mammoqc_service.pull.pacs import Answer, Keys, Level, Pacs, can_ask_for
from mammoqc_service.pull.studies import ListedStudy

SERIES_KEYS = ("SeriesInstanceUID", "Modality", "Manufacturer", "NumberOfSeriesRelatedInstances")
IMAGE_KEYS = ("SOPInstanceUID", "SOPClassUID", "NumberOfFrames")


@dataclass(frozen=True)
class Image:
    uid: str
    sop_class: str
    unwanted: str | None  # the reason code that its file would be skipped with


@dataclass(frozen=True)
class Batch:
    """A series, or a whole study if its series cannot all be listed."""

    level: Level
    keys: Keys
    stated: int  # the PACS's count of its instances, or 0
    images: Sequence[Image] = field(default=())
    all_listed: bool = False

    @property
    def series(self) -> str:
        return self.keys.get("SeriesInstanceUID", "")


def batches(
    pacs: Pacs, study: ListedStudy, modalities: Sequence[str], cap: int | None
) -> list[Batch]:
    keys = {"StudyInstanceUID": study.uid}
    answer = pacs.find("SERIES", dict.fromkeys(SERIES_KEYS, "") | keys)
    series = {identifier(match, "SeriesInstanceUID"): match for match in answer.matches}
    if not _is_all(answer, [*series], study.series, cap):
        return [Batch("STUDY", keys, study.instances)]
    return [
        _series(pacs, keys | {"SeriesInstanceUID": name}, match, cap)
        for name, match in series.items()
        if term(match, "Manufacturer") != "MAMMOQC"
        and (not modalities or term(match, "Modality") in ("", *modalities))
    ]


def _series(pacs: Pacs, keys: Keys, series: Dataset, cap: int | None) -> Batch:
    answer = pacs.find("IMAGE", {**dict.fromkeys(IMAGE_KEYS, ""), **keys})
    if not answer.whole:  # for the optional keys a PACS may read the files, and fail on one
        bare = pacs.find("IMAGE", {"SOPInstanceUID": "", **keys})
        answer = Answer(bare.matches + answer.matches, bare.status)
    images = {image.uid: image for image in map(_image, answer.matches)}
    stated = int(number(series, "NumberOfSeriesRelatedInstances", 0))
    usable = [image for image in images.values() if can_ask_for(image.uid)]
    return Batch("SERIES", keys, stated, usable, _is_all(answer, [*images], stated, cap))


def _is_all(answer: Answer, uids: Sequence[str], stated: int, cap: int | None) -> bool:
    enough = len(uids) >= max(stated, 1) and (stated or cap is None or len(uids) < cap)
    return answer.whole and bool(enough) and all(map(can_ask_for, uids))


def _image(match: Dataset) -> Image:
    sop_class, unwanted = uid.UID(identifier(match, "SOPClassUID")), None
    if sop_class.type == "SOP Class" and not is_image(sop_class):
        unwanted = "not_an_image"
    elif sop_class.name.endswith("For Processing"):
        unwanted = "for_processing"
    elif number(match, "NumberOfFrames", 1) > 1:  # a synthetic 2D image can be of any class
        unwanted = "tomosynthesis" if "Breast" in sop_class.name else "multi_frame"
    name = identifier(match, "SOPInstanceUID")
    return Image(name, sop_class if sop_class.is_valid else "", unwanted)
