"""File to result on one core: the baseline and mammoqc by turns, on the same files."""

from collections import Counter
from pathlib import Path
from statistics import median

import psutil

import mammoqc
from mammoqc.reading import pixel_data
from mammoqc.reading.container import Container
from mammoqc.reading.layout import Layout

from .baseline import Baseline
from .clock import Clock
from .files import Files

ROUNDS, REPEATS = 3, 4  # a decoder's time is counted in ticks of 10 ms, so ours is repeated
BACKBONE_EVERY = 8  # the files are ordinary, but about this share of an archive is in doubt


def measure(files: Files, bundle: Path) -> tuple[list[dict[str, object]], list[dict[str, object]]]:
    """The totals for each kind of file, and the stages for the first kind."""
    baseline, ours = Baseline(), Ours(bundle)
    totals, stages = [], []
    for kind, paths in files.items():
        ours.score(paths[:1] * 2)
        rounds = [(_plain(baseline, paths), ours.score(paths * REPEATS)) for _ in range(ROUNDS)]
        plain, tuned = (_medians(side) for side in zip(*rounds, strict=True))
        totals.append(
            {
                "Files": kind,
                "Baseline, ms": plain.total(),
                "Its reading": plain["read"],
                "mammoqc, ms": tuned.total(),
                "Its reading ": tuned["read"],
                "Its decoding alone": median(_decoding(paths) for _ in range(ROUNDS)),
                "Times as fast": median(a.total() / b.total() for a, b in rounds),
            }
        )
        stages = stages or [
            {"Stage": name, "Baseline, ms": plain.get(name, ""), "mammoqc, ms": tuned.get(name, "")}
            for name in plain | tuned
        ]
    return totals, stages


class Ours:
    """The Python API, with a clock round each detector."""

    def __init__(self, bundle: Path) -> None:
        self._clock = Clock()
        self._usual, self._in_doubt = (
            mammoqc.load(bundle, threads=1, backbone=use) for use in ("when_in_doubt", "always")
        )
        for model in (self._usual, self._in_doubt):
            for name, detector in model.panel.detectors.items():
                detector.measure = self._timed(name, detector.measure)

    def score(self, paths: list[Path]) -> Counter[str]:
        seconds, before = self._clock.seconds, _decoders_seconds()
        seconds.clear()
        with self._clock("all"):
            for i, path in enumerate(paths):
                model = self._usual if i % BACKBONE_EVERY else self._in_doubt
                if model.score(path).status != "scored":
                    raise SystemExit(f"{path} was not scored")
        seconds["prepare"] = seconds.pop("all") - seconds.total()  # and landmarks, checks and hints
        seconds["read"] = _decoders_seconds() - before
        return _each(seconds, len(paths))

    def _timed(self, name, measure):
        def timed(cases):
            with self._clock(name):
                return measure(cases)

        return timed


def _plain(baseline: Baseline, paths: list[Path]) -> Counter[str]:
    clock = Clock()
    for path in paths:
        baseline.score(path, clock)
    return _each(clock.seconds, len(paths))


def _decoding(paths: list[Path]) -> float:
    """The floor: from the file to its stored values, at the size that the checks need."""
    clock = Clock()
    for path in paths:
        with clock("decode"), path.open("rb") as file:
            container = Container(file)
            layout = Layout.of(container.dataset)
            pixel_data.decode(container, container.pixels, layout, may_reduce=True)
    return _each(clock.seconds, len(paths))["decode"]


def _decoders_seconds() -> float:
    return sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())


def _each(seconds: Counter[str], images: int) -> Counter[str]:
    return Counter({stage: 1000 * total / images for stage, total in seconds.items()})


def _medians(rounds: tuple[Counter[str], ...]) -> Counter[str]:
    return Counter({stage: median(times[stage] for times in rounds) for stage in rounds[0]})
