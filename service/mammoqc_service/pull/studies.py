"""Listing all of a day's studies, although a PACS may cap its answers, and may not say so.

C-FIND has no paging. A capped question is therefore asked again in pieces, twice over: by time of
day, and by the first characters of the Patient ID. Either way alone passes over the studies that
lack its attribute.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from pydicom import Dataset

from mammoqc.reading.attributes import identifier, number, text
from mammoqc_service.pull.pacs import Keys, Pacs, describe

STUDY_KEYS = ("StudyInstanceUID", "NumberOfStudyRelatedSeries", "NumberOfStudyRelatedInstances")
_MOST_PIECES = 10_000  # of one question, each way
_SMALLEST_USUAL_CAP = 10
_ID_CHARACTERS = [chr(code) for code in range(32, 127) if chr(code) not in "*?\\%"]
_DAY = 86400
_ODD_SECOND = "033333-033334"


@dataclass(frozen=True)
class ListedStudy:
    uid: str
    day: str
    modalities: frozenset[str]
    series: int  # as the PACS counts them, or 0 if it does not
    instances: int

    @classmethod
    def of(cls, match: Dataset) -> "ListedStudy":
        return cls(
            identifier(match, "StudyInstanceUID"),
            "".join(filter(str.isdigit, text(match, "StudyDate"))),
            frozenset(text(match, "ModalitiesInStudy").upper().replace(",", " ").split()),
            int(number(match, "NumberOfStudyRelatedSeries", 0)),
            int(number(match, "NumberOfStudyRelatedInstances", 0)),
        )

    def may_be(self, first: date, last: date, modalities: Sequence[str]) -> bool:
        """A PACS may ignore a key. A study is not left out for a value that is blank."""
        other_date = len(self.day) == 8 and not _date(first) <= self.day <= _date(last)
        other_modality = modalities and self.modalities and self.modalities.isdisjoint(modalities)
        return not (other_date or other_modality)


@dataclass
class Listing:
    studies: dict[str, ListedStudy]
    gap: str | None = None  # why there may be more
    length: int = 0  # of the answer, which can hold a study several times


@dataclass(frozen=True)
class _Piece:
    key: str
    value: str
    split: Callable[[], list["_Piece"]]


class StudyFinder:
    def __init__(self, pacs: Pacs, modalities: Sequence[str]) -> None:
        self._pacs, self._modalities = pacs, modalities
        self._longest = 0  # no cap is below the longest answer yet
        self._admits_cap = False
        self.silent_cap: int | None = None

    def of_day(self, day: date) -> Listing:
        listings = [self._list(day, modality) for modality in self._modalities or [""]]
        found = {uid: study for listing in listings for uid, study in listing.studies.items()}
        return Listing(found, next((listing.gap for listing in listings if listing.gap), None))

    def _list(self, day: date, modality: str) -> Listing:
        keys = {"StudyDate": _date(day), "ModalitiesInStudy": modality}
        first = self._ask(keys)
        if not (first.gap or self._is_all(first) or self.silent_cap):
            week = (_date(day + timedelta(days)) for days in (-3, 3))
            self._ask(
                {**keys, "StudyDate": "-".join(week)}
            )  # a longer answer shows that there is no cap
        if self._is_all(first):
            return first
        # Some refuse a query with too many matches. They still answer one for a single second.
        if not first.studies and self._ask({**keys, "StudyTime": _ODD_SECOND}).gap:
            return Listing({}, f"the PACS does not list the day's studies ({first.gap})")

        found, ways, count = dict(first.studies), [], len(first.studies)
        for whole in (_times(0, _DAY), _patients("")):
            ways.append(way := self._in_pieces(keys, whole, first))
            found |= way.studies
            if not first.gap and len(found) > count:
                self.silent_cap = first.length
            if not (first.gap or self.silent_cap) and first.length < _SMALLEST_USUAL_CAP:
                return first
        covered = any(not way.gap and way.studies.keys() == found.keys() for way in ways)
        if covered and not (first.gap and len(found) == count):
            return Listing(found)
        cause = first.gap or f"it gives at most {first.length} answers"
        return Listing(found, f"the PACS may hold more studies than it lists ({cause})")

    def _in_pieces(self, keys: Keys, whole: _Piece, first: Listing) -> Listing:
        result, asked, pending = Listing({}), 0, [(whole, first)]
        while pending:
            piece, capped = pending.pop()
            if not (pieces := piece.split()):
                result.gap = "a piece is capped still"
                if capped.studies:
                    continue
                break  # it refuses the question itself, and not its size
            answers = [self._ask({**keys, part.key: part.value}) for part in pieces]
            asked += len(pieces)
            for answer in answers:
                result.studies |= answer.studies
            ignored = capped.studies and all(answer == capped for answer in answers)
            if ignored or asked > _MOST_PIECES:
                result.gap = "the key does not narrow the answer"
                break
            # A PACS that ignores case gives the same answer for `a` and `A`.
            doubtful = {
                (part.value.casefold(), *answer.studies): (part, answer)
                for part, answer in zip(pieces, answers, strict=True)
                if not self._is_all(answer)
            }
            pending += doubtful.values()
        return result

    def _ask(self, keys: Keys) -> Listing:
        answer = self._pacs.find("STUDY", {**dict.fromkeys(STUDY_KEYS, ""), **keys})
        studies = {study.uid: study for study in map(ListedStudy.of, answer.matches)}
        length = len(answer.matches)
        self._longest = max(self._longest, length)
        if answer.status and length == self._longest > 0:
            self._admits_cap = True
        return Listing(studies, None if answer.whole else describe(answer.status), length)

    def _is_all(self, listing: Listing) -> bool:
        trusted = self._admits_cap and not self.silent_cap
        return not listing.gap and (trusted or listing.length < max(self._longest, 2))


def _times(start: int, end: int) -> _Piece:
    """Adjacent ranges share their bound, so that no fraction of a second falls between them."""

    def bound(second: int) -> str:
        clock = f"{second // 3600:02}{second // 60 % 60:02}{second % 60:02}"
        return clock if 0 < second < _DAY else ""

    middle = (start + end) // 2
    return _Piece(
        "StudyTime",
        f"{bound(start)}-{bound(end)}",
        lambda: [_times(start, middle), _times(middle, end)] if end - start > 1 else [],
    )


def _patients(prefix: str) -> _Piece:
    def split() -> list[_Piece]:
        longer = [_patients(prefix + c) for c in _ID_CHARACTERS if prefix or c != " "]
        exact = [_Piece("PatientID", prefix, list)] if prefix else []
        return longer + exact if len(prefix) < 63 else []

    return _Piece("PatientID", f"{prefix}*", split)


def _date(day: date) -> str:
    return day.isoformat().replace("-", "")
