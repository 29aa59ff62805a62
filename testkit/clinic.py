"""The other side of a fault run: a PACS that sends studies, corrects some, and receives reports."""

import math
import random
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import cache
from itertools import count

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


class Clinic:
    """One study in five has a flagged image, and so gets a report.

    One in 25 is flagged and first sent under a wrong name. The PACS refuses its report until the
    corrections have been acknowledged, as if it were down. From then on it would store it.
    """

    def __init__(self, seed):
        self.archive = Archive(self._on_report)
        self.latest, self.acknowledged = {}, []  # by UID, and in order
        self.restored = set()  # the studies that a restore may have set back
        self._random, self._numbers = random.Random(seed), count(1)
        self._misnamed, self._refused_until = [], {}
        self._reports = defaultdict(dict)  # by study: the name on each object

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
        self.acknowledged.append(copies)
        if copies[0].corrected:
            opens = time.monotonic() + _IN_FLIGHT_SECONDS  # what is on the wire cannot be recalled
            self._refused_until[copies[0].study] = min(self._refused_until[copies[0].study], opens)

    def studies_since(self, mark):
        """As the PACS holds them now. `mark` is an earlier length of `acknowledged`."""
        numbers = {copies[0].study for copies in self.acknowledged[mark:]}
        self.restored |= numbers
        return [[self.latest[Copy(n, view, False).uid] for view in VIEWS] for n in sorted(numbers)]

    def audit(self, found, folder):
        """`found` is every result that the service lists."""
        scores = {}
        for copy in self.latest.values():
            if (copy.pixels, copy.window) not in scores:
                score = score_of(read(save(folder / "expected", copy.dataset())))
                assert (score >= THRESHOLD) == copy.bright
                scores[copy.pixels, copy.window] = score
        right, surplus = set(), len(found) - len({one["sop_instance_uid"] for one in found})
        for one in found:
            copy = self.latest[one["sop_instance_uid"]]
            if one["score"] == scores[copy.pixels, copy.window]:
                right.add(copy.uid)
            surplus += one["revision"] > 1 + copy.corrected + (copy.study in self.restored)
        flagged = {copy.study for copy in self.latest.values() if copy.bright}
        names = Counter((n, name) for n, each in self._reports.items() for name in each.values())
        repeated = {number for (number, _), times in names.items() if times > 1}
        return {
            "acknowledged": len(self.latest),
            "corrected": sum(copy.corrected for copy in self.latest.values()),
            "cut_uploads": sum(copy.cut for copies in self.acknowledged for copy in copies),
            "lost": len(self.latest.keys() - right),
            "doubled": surplus,
            "reports": names.total(),
            "reports_lost": sum((n, f"Patient^{n}") not in names for n in flagged),
            "reports_doubled": len(repeated - self.restored),
            "reports_repeated_after_a_restore": len(repeated & self.restored),
            "wrong_names": sum(name != f"Patient^{number}" for number, name in names),
        }

    def _on_report(self, ds):
        number = int(ds.StudyInstanceUID.rpartition(".")[2])
        if ds.PatientName == WRONG_NAME and time.monotonic() < self._refused_until[number]:
            return _OUT_OF_RESOURCES
        self._reports[number][ds.SOPInstanceUID] = str(ds.PatientName)
        return 0


@cache
def _today():
    return time.strftime("%Y%m%d")


@cache
def _pixels(seed, bright):
    pixels = phantom(seed, shape=(160, 128))
    return 255 - (255 - pixels) // 2 if bright else pixels // 2 + pixels // 4
