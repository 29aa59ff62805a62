"""Whether one device has shifted. This is the whole method, and it needs no database.

The last studies are compared with all before them. Studies that leave the window make up the
baseline until that is large enough, and then it stays as it is, so that slow drift adds up.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from operator import add

import numpy as np
from pydantic import BaseModel

from mammoqc.arrays import Floats
from mammoqc.calibration.profile import LEAST_PATIENTS, Moments, Signals, typical
from mammoqc.calibration.scoring import Device
from mammoqc.imaging.levels import LEVELS
from mammoqc_service.drift.distance import distance, movement

WINDOW = 50  # studies, or some 200 images
SPANS = (12, 18, 25, 35, WINDOW)  # of the last studies: a short one finds a gross change early
LEAST_BEFORE = 10
FULL_BASELINE = 200
MOST_VIEWS = 8  # further images under the same study's UID begin another
USUAL_VIEWS = 4  # so many images in a row that name no study count as one
# By chance, one test in three million reaches 5, and a busy device makes about as many
# independent tests in a century.
THRESHOLD = 5.0
SETTLED = 2.3  # one full window in a hundred is this far from its own baseline
SIGNALS = ("levels", "features", "score")


@dataclass(frozen=True)
class ImageSignals:
    number: int
    study: str | None
    model: str
    score: float
    levels: Floats
    features: Floats

    def signals(self) -> Signals:
        """Only the levels can be compared across models. Ordinary scores' ranks are uniform."""
        rank = np.array([1 - 10**-self.score], np.float32)
        found = {"levels": self.levels, "features": self.features, "score": rank}
        return {_key(name, self.model): vector for name, vector in found.items()}


@dataclass
class StudySignals:
    samples: list[ImageSignals]

    def takes(self, sample: ImageSignals) -> bool:
        room = MOST_VIEWS if sample.study else USUAL_VIEWS
        return sample.study == self.samples[0].study and len(self.samples) < room

    def add(self, sample: ImageSignals) -> None:
        self.samples.append(sample)
        vars(self).pop("signals", None)

    @cached_property
    def signals(self) -> Signals:
        return typical(sample.signals() for sample in self.samples)


class Baseline(BaseModel):
    moments: dict[str, Moments] = {}  # by signal, and by model where that matters
    models: list[str] = []  # the last three that scored it


class Finding(BaseModel):
    model: str | None = None  # of the last image
    calibrated: bool = False  # that model knows the device
    shifted: list[str] = []  # keys of the baseline
    distances: dict[str, float] = {}  # by signal; empty while too few studies have come
    movements: dict[str, float] = {}
    baseline_studies: int = 0
    recent_studies: int = 0


@dataclass(frozen=True)
class _Comparison:
    key: str
    before: Moments
    after: Moments
    distance: float
    start: int  # the first recent study's place in the window


@dataclass
class Tracker:
    baseline: Baseline = field(default_factory=Baseline)
    finding: Finding = field(default_factory=Finding)
    window: list[StudySignals] = field(default_factory=list)
    threshold: float = THRESHOLD

    def meet(self, model: str, calibration: Device | None) -> None:
        """Start a model's baseline from its calibration, if that describes the device as it is."""
        fresh = not self.baseline.models
        self.baseline.models = [*[one for one in self.baseline.models if one != model][-2:], model]
        self.finding.calibrated = calibration is not None
        self.baseline.moments = {
            key: moments
            for key, moments in self.baseline.moments.items()
            if key == "levels" or key.partition(":")[2] in self.baseline.models
        }
        if calibration and (fresh or self._resembles(calibration)):
            for name, moments in _profile(calibration).items():
                self.baseline.moments.setdefault(_key(name, model), moments)

    def add(self, sample: ImageSignals) -> None:
        """Judged as each study begins, so the outcome does not depend on how images are batched."""
        self.finding.model = sample.model
        if study := next((study for study in self.window if study.takes(sample)), None):
            study.add(sample)
            return
        self._judge(sample.model)
        if len(self.window) >= WINDOW:
            self._retire(1)
        self.window.append(StudySignals([sample]))

    def accept(self) -> None:
        """Start a new baseline. The window is cleared too, as it may begin before the change."""
        self.baseline.moments, self.window = {}, []
        self.finding = Finding(model=self.finding.model, calibrated=self.finding.calibrated)

    def _judge(self, model: str) -> None:
        finding = self.finding
        found = self._compare([_key(name, model) for name in SIGNALS])
        far = [one for one in found if one.distance >= self.threshold]
        if far and not finding.shifted:
            self._retire(max(far, key=lambda one: one.distance).start)
        finding.shifted = sorted({*finding.shifted, *(one.key for one in far)})
        # What an earlier model found cannot be checked again. The levels can, if they moved too.
        checked = [one for one in found if one.key in finding.shifted]
        if checked and all(one.after.count >= WINDOW and one.distance < SETTLED for one in checked):
            finding.shifted, self.window = [], []  # a few of these studies may still be shifted
        finding.distances = {_signal(one.key): round(one.distance, 2) for one in found}
        finding.movements = {name: size for one in found for name, size in _movements(one).items()}
        if found:
            leading = max(found, key=lambda one: one.distance)
            finding.baseline_studies = leading.before.count
            finding.recent_studies = leading.after.count

    def _compare(self, keys: Sequence[str]) -> list[_Comparison]:
        """For each signal, the span that differs most. Once shifted, there is only the one."""
        spans = (WINDOW,) if self.finding.shifted else SPANS
        starts = sorted({max(len(self.window) - span, 0) for span in spans})
        found = []
        for key in keys:
            tried = []
            for start in starts:
                before, after = self._until(start, key), _moments(self.window[start:], key)
                if before and after and before.count >= LEAST_BEFORE and after.count >= SPANS[0]:
                    far = distance(_signal(key), before, after)
                    # Scores fall on images that a model was trained on, and that is no fault.
                    fell = _signal(key) == "score" and after.mean < before.mean
                    tried.append(_Comparison(key, before, after, 0 if fell else far, start))
            if tried:
                found.append(max(tried, key=lambda one: one.distance))
        return found

    def _until(self, start: int, key: str) -> Moments | None:
        parts = [self.baseline.moments.get(key), _moments(self.window[:start], key)]
        return reduce(add, filter(None, parts)) if any(parts) else None

    def _retire(self, count: int) -> None:
        """Take the oldest studies out of the window. A shifted device's baseline stays as it is."""
        keys = {key for study in self.window[:count] for key in study.signals}
        for key in () if self.finding.shifted else keys:
            known = self.baseline.moments.get(key)
            if (not known or known.count < FULL_BASELINE) and (more := self._until(count, key)):
                self.baseline.moments[key] = more
        del self.window[:count]

    def _resembles(self, calibration: Device) -> bool:
        then = calibration.profile.get("levels")
        now = self._until(len(self.window), "levels")
        return bool(then and now and distance("levels", then, now) < SETTLED)


def _profile(device: Device) -> dict[str, Moments]:
    found = dict(device.profile)
    # Where the calibration has levelled the device's scores, their ranks should be uniform.
    if device.shifts and device.patients >= LEAST_PATIENTS:
        found["score"] = Moments(count=device.patients, mean=[0.5], covariance=[[1 / 12]])
    return {
        name: moments.model_copy(update={"count": min(moments.count, FULL_BASELINE)})
        for name, moments in found.items()
    }


def _moments(studies: Sequence[StudySignals], key: str) -> Moments | None:
    vectors = [study.signals[key] for study in studies if key in study.signals]
    return Moments.of(vectors) if vectors else None


def _movements(one: _Comparison) -> Mapping[str, float]:
    names = {"levels": list(LEVELS), "score": ["score"]}.get(signal := _signal(one.key), [])
    sizes = movement(signal, one.before, one.after)
    return {name: round(float(size), 2) for name, size in zip(names, sizes, strict=False)}


def _key(signal: str, model: str) -> str:
    return signal if signal == "levels" else f"{signal}:{model}"


def _signal(key: str) -> str:
    return key.partition(":")[0]
