"""Real and simulated images as the taught detectors see them, kept in the cache."""

import hashlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from mammoqc import simulation
from mammoqc.arrays import Floats, Gray
from mammoqc.artefacts import ARTEFACTS, ORDINARY, UNSURE
from mammoqc.bundle import checksum
from mammoqc.cpus import usable_cpus
from mammoqc.errors import MammoqcError
from mammoqc.imaging import preprocessing
from mammoqc.imaging.frame_features import exposure_features
from mammoqc.imaging.preprocessing import Case, prepare
from mammoqc.imaging.scene import GRID, PATCH, Scene, by_patch
from mammoqc.inference.backbone import GRAPH_FILE, describe
from mammoqc.inference.runtime import Runtime
from mammoqc.progress import tracked
from mammoqc.simulation import FAULTS, simulate
from mammoqc.storage import whole
from mammoqc_training.cache import Cache, Entry

FRAME_FAULTS = [name for name, fault in FAULTS.items() if fault.of_frame]
EXPOSURE_FAULTS = [name for name in FRAME_FAULTS if FAULTS[name].category == "incorrect_exposure"]
PATCH_FAULTS = [name for name in FAULTS if name not in FRAME_FAULTS]
# How many faults, and of which sort, the patch classifier's examples have. It meets some faults
# of the frame as ordinary, so that it leaves naming them to their own detectors.
RECIPES = [(PATCH_FAULTS, 0), (PATCH_FAULTS, 1), (PATCH_FAULTS, 2), (FRAME_FAULTS, 1)]
RECIPE_SHARES = [0.22, 0.45, 0.27, 0.06]
LEAST_COVER = 0.12  # of a patch, for it to carry an artefact's label


@dataclass(frozen=True)
class Example:
    source: Entry
    faults: tuple[str, ...]
    simulated: bool
    file: Path
    has_patches: bool = True  # the backbone is slow, and faults of the frame seldom need it
    marks: bytes | None = None  # the patches' labels, if this is a confirmed outlier

    def load(self, name: str) -> Floats:
        """`exposure`, `patches` or `labels`."""
        if name == "labels" and self.marks:
            return np.frombuffer(self.marks, np.uint8)
        with np.load(self.file) as stored:
            return np.asarray(stored[name])


class ExampleMaker:
    def __init__(self, cache: Cache, bundle_folder: Path, seed: int) -> None:
        self._cache, self._seed = cache, seed
        try:
            self._backbone = Runtime("cuda", threads=1).load(bundle_folder / GRAPH_FILE)
        except MammoqcError:  # training uses a GPU if there is one, and does not ask for it
            exact = Runtime("cpu", threads=1, like_gpu=True)  # and not the 8-bit twin
            self._backbone = exact.load(bundle_folder / GRAPH_FILE)
        self._folder = cache.folder / "examples" / checksum(bundle_folder / GRAPH_FILE)[:16]

    def real(self, entries: Sequence[Entry]) -> list[Example]:
        examples = [Example(entry, (), False, self._file(entry, "real")) for entry in entries]
        return self._make(examples, "Describing images")

    def with_artefacts(
        self, entries: Sequence[Entry], count: int, leave_out: Sequence[str] = ()
    ) -> list[Example]:
        examples = []
        for entry, file, random in self._turns(entries, count, "artefacts"):
            names, number = RECIPES[random.choice(len(RECIPES), p=RECIPE_SHARES)]
            examples.append(Example(entry, _draw(names, number, random), True, file))
        wanted = [example for example in examples if not set(example.faults) & set(leave_out)]
        return self._make(wanted, "Simulating artefacts")

    def with_exposure_faults(self, entries: Sequence[Entry], count: int) -> list[Example]:
        examples = [
            Example(entry, _draw(EXPOSURE_FAULTS, 1, random), True, file, has_patches=False)
            for entry, file, random in self._turns(entries, count, "exposure")
        ]
        return self._make(examples, "Simulating exposure")

    def _turns(
        self, entries: Sequence[Entry], count: int, series: str
    ) -> list[tuple[Entry, Path, np.random.Generator]]:
        """Go round the images. A simulation depends on its image and turn, not on other images."""
        turns = []
        for i in range(count):
            turn, index = divmod(i, len(entries))
            file = self._file(entries[index], series, turn, self._seed, simulation.VERSION)
            turns.append((entries[index], file, _seeded(file, stream=0)))
        return turns

    def _file(self, entry: Entry, *recipe: object) -> Path:
        identity = entry.digest, entry.header.view, preprocessing.VERSION, recipe
        name = hashlib.sha256(repr(identity).encode()).hexdigest()
        return self._folder / name[:2] / f"{name[:32]}.npz"

    def _make(self, examples: list[Example], description: str) -> list[Example]:
        missing = [example for example in examples if not example.file.exists()]
        threads = ThreadPoolExecutor(usable_cpus())
        try:
            list(tracked(threads.map(self._write, missing), description, len(missing)))
        finally:
            threads.shutdown(cancel_futures=True)
        return examples

    def _write(self, example: Example) -> None:
        case = self._cache.case(example.source)
        labels = np.full(case.breast.shape, ORDINARY, np.uint8)
        if example.simulated:
            made = simulate(case, example.faults, _seeded(example.file, stream=1))
            case, labels = prepare(made.mammogram), made.labels
        arrays = {"exposure": exposure_features(case)}
        if example.has_patches:
            arrays |= self._patch_arrays(case, labels)
        with whole(example.file) as partial, partial.open("wb") as file:
            np.savez(file, allow_pickle=False, **arrays)

    def _patch_arrays(self, case: Case, labels: Gray) -> dict[str, Floats]:
        scene = Scene.of(case)
        patches = describe(self._backbone, [scene])[0].astype(np.float16)
        return {"patches": patches, "labels": patch_labels(scene, labels)}


def patch_labels(scene: Scene, frame_labels: Gray) -> Gray:
    """Each patch's label. Empty ones, and those that graze or adjoin an artefact, are unsure."""
    pixels = by_patch(scene.labels(frame_labels))
    cover = np.stack([(pixels == label).sum(1) for label in range(1, len(ARTEFACTS) + 1)], 1)
    touched = (pixels != ORDINARY).any(1).reshape(GRID).astype(np.uint8)
    near = cv2.dilate(touched, np.ones((3, 3), np.uint8)).ravel() > 0
    labels = np.where(near, UNSURE, ORDINARY)
    labels = np.where(cover.max(1) >= LEAST_COVER * PATCH**2, 1 + cover.argmax(1), labels)
    return np.where(scene.occupied(), labels, UNSURE).astype(np.uint8)


def _draw(names: list[str], count: int, random: np.random.Generator) -> tuple[str, ...]:
    weights = np.array([FAULTS[name].frequency for name in names])
    first, second = (names[i] for i in random.choice(len(names), 2, False, weights / weights.sum()))
    alone = FAULTS[first].everywhere or FAULTS[second].everywhere
    return (first, second)[: min(count, 1) if alone else count]


def _seeded(file: Path, stream: int) -> np.random.Generator:
    return np.random.default_rng([int(file.stem, 16), stream])
