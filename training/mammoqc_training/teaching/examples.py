"""Real and simulated images as the taught detectors see them, kept in the cache."""

import hashlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mammoqc import simulation
from mammoqc.arrays import Floats
from mammoqc.artefacts import ORDINARY
from mammoqc.bundle import checksum
from mammoqc.cpus import usable_cpus
from mammoqc.detectors.cascade import Estimate
from mammoqc.errors import MammoqcError
from mammoqc.imaging import preprocessing
from mammoqc.imaging.preprocessing import prepare
from mammoqc.inference.patch_networks import SMALL_NETWORK_FILE, PatchNetworks
from mammoqc.inference.runtime import Runtime
from mammoqc.progress import say, tracked
from mammoqc.simulation import simulate
from mammoqc.storage import whole
from mammoqc_training.cache import Cache, Entry
from mammoqc_training.teaching.recipes import draw_faults, patch_labels


@dataclass(frozen=True)
class Example:
    source: Entry
    faults: tuple[str, ...]
    simulated: bool
    file: Path
    marks: bytes | None = None  # the patches' labels, if this is a confirmed outlier

    def load(self, name: str) -> Floats:
        """`patches`, `labels`, `looks`, or the general networks' `logits` or `distances`."""
        if name == "labels" and self.marks:
            return np.frombuffer(self.marks, np.uint8)
        with np.load(self.file) as stored:
            return np.asarray(stored[name])


class ExampleMaker:
    def __init__(self, cache: Cache, bundle_folder: Path, seed: int) -> None:
        self._cache, self._seed = cache, seed
        self._networks = _fastest_networks(bundle_folder)
        self._folder = cache.folder / "examples" / checksum(bundle_folder / SMALL_NETWORK_FILE)[:16]

    def real(self, entries: Sequence[Entry]) -> list[Example]:
        examples = [Example(entry, (), False, self._file(entry, "real")) for entry in entries]
        return self._make(examples, "Describing images")

    def with_artefacts(
        self, entries: Sequence[Entry], count: int, leave_out: Sequence[str] = ()
    ) -> list[Example]:
        """Go round the images. A simulation depends on its image and turn, not on other images."""
        examples = []
        for i in range(count):
            turn, index = divmod(i, len(entries))
            file = self._file(entries[index], turn, self._seed, simulation.VERSION)
            faults = draw_faults(_seeded(file, stream=0))
            if not set(faults) & set(leave_out):
                examples.append(Example(entries[index], faults, True, file))
        return self._make(examples, "Simulating artefacts")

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
        (estimate,) = Estimate.of([case], self._networks)
        (refined,) = self._networks.refine([estimate.scene], [estimate.values])
        with whole(example.file) as partial, partial.open("wb") as file:
            np.savez(
                file,
                patches=refined.features.astype(np.float16),
                logits=refined.logits,
                distances=refined.distances,
                labels=patch_labels(estimate.scene, labels),
                looks=estimate.looks,
            )


def _fastest_networks(folder: Path) -> PatchNetworks:
    """On a GPU if they run there, and otherwise on the CPU."""
    try:
        runtime = Runtime("cuda", threads=1)
    except MammoqcError:
        return PatchNetworks(folder, Runtime(threads=1))
    try:
        return PatchNetworks(folder, runtime)
    except MammoqcError as error:
        say(f"Warning: images are described on the CPU. {error}")
        return PatchNetworks(folder, Runtime(threads=1))


def _seeded(file: Path, stream: int) -> np.random.Generator:
    return np.random.default_rng([int(file.stem, 16), stream])
