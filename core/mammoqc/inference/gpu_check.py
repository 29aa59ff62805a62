"""Whether a GPU gives a model's scores, and how fast."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mammoqc.arrays import Floats
from mammoqc.bundle import Bundle
from mammoqc.errors import MammoqcError
from mammoqc.inference.runtime import Provider, Runtime
from mammoqc.model import Model
from mammoqc.result import Result

# Of a detector's score. Round-off in float32 stays far below it.
TOLERANCE = 0.02


@dataclass(frozen=True)
class Run:
    results: list[Result]
    per_second: float
    lone_seconds: float

    @classmethod
    def of(cls, model: Model, files: Sequence[Path]) -> "Run":
        list(model.score_all(*files))  # starts the decoders, and meets each batch size once
        started = time.monotonic()
        results = [result for _, result in model.score_all(*files)]
        middle = time.monotonic()
        scored = [file for file, result in zip(files, results, strict=True) if result.detectors]
        if not scored:
            raise MammoqcError("none of these files could be scored. `mammoqc score` says why.")
        model.score(scored[0])
        return cls(results, len(scored) / (middle - started), time.monotonic() - middle)

    def scores(self) -> Floats:
        return np.array([result.score or 0 for result in self.results])

    def detector_scores(self, like: "Run") -> Floats:
        """A detector that is missing here, as after an error, gives NaN."""
        return np.array(
            [
                (ours.detectors[name].score or 0) if name in ours.detectors else np.nan
                for ours, theirs in zip(self.results, like.results, strict=True)
                for name in theirs.detectors
            ]
        )


@dataclass(frozen=True)
class Check:
    gpu: Run
    reference: Run  # the GPU's graphs, on the CPU
    cpu: Run  # as a CPU worker scores

    @classmethod
    def run(cls, bundle: Bundle, files: Sequence[Path], provider: Provider) -> "Check":
        runtimes = [
            Runtime(provider, 1, like_gpu=True),
            Runtime("cpu", 1, like_gpu=True),
            Runtime("cpu", 1),
        ]
        return cls(*(Run.of(Model(bundle, runtime), files) for runtime in runtimes))

    @property
    def gap(self) -> float:
        ours, theirs = (run.detector_scores(self.reference) for run in (self.gpu, self.reference))
        return float(np.abs(ours - theirs).max())

    @property
    def passed(self) -> bool:
        return self.gap <= TOLERANCE

    def report(self) -> str:
        apart = np.abs(self.gpu.scores() - self.cpu.scores())
        pairs = zip(self.gpu.results, self.cpu.results, strict=True)
        changed = sum(ours.outcome != theirs.outcome for ours, theirs in pairs)
        speeds = [
            f"{name}: {run.per_second:.1f} images a second, "
            f"and {1000 * run.lone_seconds:.0f} ms for a lone one."
            for name, run in (("GPU path", self.gpu), ("CPU path", self.cpu))
        ]
        return "\n".join(
            [
                f"Parity {'passed' if self.passed else 'FAILED'} on {len(apart)} files: detectors' "
                f"scores differ by {self.gap:.4f} at most, and {TOLERANCE} is allowed.",
                f"Against a CPU worker, scores differ by {np.median(apart):.2f} as a rule and "
                f"{apart.max():.2f} at most. Outcomes that differ: {changed}.",
                *speeds,
            ]
        )
