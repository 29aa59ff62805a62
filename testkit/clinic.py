"""The other side of a fault run: a PACS that sends studies, corrects some, and receives reports."""

import math
import random
import time
from collections import Counter
from dataclasses import dataclass, replace
from functools import cache
from itertools import count
from typing import NamedTuple

from pydicom import uid

from mammoqc.reading import read
from testkit.destinations import Archive
from testkit.images import dataset, phantom, save
from testkit.mean_grey import THRESHOLD, score_of

VIEWS = ("RCC", "LCC", "RMLO", "LMLO")
WRONG_NAME = "Wrong^Name"
_PHANTOMS = 8
_OUT_OF_RESOURCES = 0xA700
_IN_FLIGHT_SECONDS = 10


@dataclass(frozen=True)
class Copy:
    """One version of an image."""

    study: int
    view: str
    bright: bool  # and therefore flagged
    misnamed: bool = False
    corrected: bool = False
    window: int = 256
    rle: bool = False
    bulk: bool = False  # sent as a backfill
    cut: bool = False

    @property
    def uid(self):
        return f"2.25.{self.study}.{VIEWS.index(self.view)}"

    @property
    def pixels(self):
        return (self.study + VIEWS.index(self.view)) % _PHANTOMS, self.bright

    def dataset(self):
        ds = dataset(
            _pixels(*self.pixels),
            SOPInstanceUID=self.uid,
            SeriesInstanceUID=f"{self.uid}.1",
            StudyInstanceUID=f"2.25.{self.study}",
            StudyDate=_today(),
            PatientName=WRONG_NAME if self.misnamed else f"Patient^{self.study}",
            ImageLaterality=self.view[0],
            ViewPosition=self.view[1:],
            WindowWidth=self.window,
        )
        if self.rle:
            ds.compress(uid.RLELossless, generate_instance_uid=False)
        return ds


class Report(NamedTuple):
    """Two are equal if they say the same. One that a late image has revised says more."""

    study: int
    name: str
    summary: str

    @property
    def misnamed(self):
        return self.name != f"Patient^{self.study}"


class Clinic:
    """One study in five has a flagged image, and so gets a report.

    One in 25 is flagged and first sent under a wrong name. The PACS refuses its report until the
    corrections have been acknowledged, as if it were down. From then on it would store it.
    """

    def __init__(self, seed):
        self.archive = Archive(self._on_report)
        self.latest, self._cut_uploads = {}, 0  # the last copy of each image, by its UID
        self._random, self._numbers = random.Random(seed), count(1)
        self._misnamed, self._refused_until = [], {}
        self._reports = {}  # by their UIDs
        self._sent_again, self._forgotten_reports = set(), set()  # because of a restore
        self.note_backup()

    def new_study(self, *, misnamed=False):
        """The copies to send, in order. A few images come twice, or first as a cut upload."""
        number = next(self._numbers)
        misnamed |= number % 25 == 0
        flagged = self._random.choice(VIEWS) if misnamed or number % 5 == 0 else None
        study = [Copy(number, view, view == flagged, misnamed) for view in VIEWS]
        if misnamed:
            self._refused_until[number] = math.inf
            self._misnamed.append(study)
        copies = []
        for copy in study:
            draw = self._random.random()
            copies += [replace(copy, cut=True)] * (draw < 0.02) + [copy] * (1 + (draw > 0.95))
        return copies

    def corrections(self):
        """Of the misnamed studies so far. Each has its own window, syntax and kind of sender."""
        studies, self._misnamed, corrected = self._misnamed, [], []
        for study in studies:
            how = {name: self._random.random() < 0.5 for name in ("rle", "bulk")}
            how |= {"window": self._random.choice([256, 230]), "misnamed": False, "corrected": True}
            corrected.append([replace(copy, **how) for copy in study])
        return corrected

    def note_acknowledged(self, copies):
        self.latest |= {copy.uid: copy for copy in copies if not copy.cut}
        self._cut_uploads += sum(copy.cut for copy in copies)
        self._acknowledged_since_backup.add(copies[0].study)
        if copies[0].corrected:
            opens = time.monotonic() + _IN_FLIGHT_SECONDS  # what is on the wire cannot be recalled
            self._refused_until[copies[0].study] = min(self._refused_until[copies[0].study], opens)

    def note_backup(self):
        self._acknowledged_since_backup, self._reported_since_backup = set(), set()

    def note_restore(self):
        """Returns the studies to send again, as the PACS holds them now."""
        numbers = sorted(self._acknowledged_since_backup)
        self._sent_again.update(numbers)
        self._forgotten_reports |= self._reported_since_backup
        return [[self.latest[Copy(n, view, False).uid] for view in VIEWS] for n in numbers]

    def audit(self, found, folder):
        """`found` is every result that the service lists. What went wrong is listed by name."""
        scores = {}
        for copy in self.latest.values():
            if (copy.pixels, copy.window) not in scores:
                score = score_of(read(save(folder / "expected", copy.dataset())))
                assert (score >= THRESHOLD) == copy.bright
                scores[copy.pixels, copy.window] = score
        right, listed = set(), Counter()
        for one in found:
            copy = self.latest[one["sop_instance_uid"]]
            if one["score"] == scores[copy.pixels, copy.window]:
                right.add(copy.uid)
            explained = 1 + copy.corrected + (copy.study in self._sent_again)
            listed[copy.uid] += 1 + (one["revision"] > explained)
        flagged = {copy.study for copy in self.latest.values() if copy.bright}
        reports = self._reports.items()
        remembered = Counter(one for id, one in reports if id not in self._forgotten_reports)
        return {
            "acknowledged": len(self.latest),
            "corrected": sum(copy.corrected for copy in self.latest.values()),
            "cut_uploads": self._cut_uploads,
            "lost": sorted(self.latest.keys() - right),
            "doubled": [image for image, times in listed.items() if times > 1],
            "reports": len(reports),
            "reports_lost": sorted(flagged - {one.study for _, one in reports if not one.misnamed}),
            "reports_doubled": [one.study for one, times in remembered.items() if times > 1],
            "reports_repeated_after_a_restore": sum(
                id in self._forgotten_reports and one in remembered for id, one in reports
            ),
            "wrong_names": [one.study for _, one in reports if one.misnamed],
        }

    def _on_report(self, ds):
        number = int(ds.StudyInstanceUID.rpartition(".")[2])
        if ds.PatientName == WRONG_NAME and time.monotonic() < self._refused_until[number]:
            return _OUT_OF_RESOURCES
        summary = ds.ContentSequence[-1].ContentSequence[-1].TextValue  # a sentence for each image
        self._reports[ds.SOPInstanceUID] = Report(number, str(ds.PatientName), summary)
        self._reported_since_backup.add(ds.SOPInstanceUID)
        return 0


@cache
def _today():
    return time.strftime("%Y%m%d")


@cache
def _pixels(seed, bright):
    pixels = phantom(seed, shape=(160, 128))
    return 255 - (255 - pixels) // 2 if bright else pixels // 2 + pixels // 4
