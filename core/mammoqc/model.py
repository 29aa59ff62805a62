"""A loaded bundle: files or mammograms in, results out."""

import math
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import tee
from pathlib import Path
from typing import Any

import numpy as np

from mammoqc.advice.progress import AdvisedStudy, study_progress
from mammoqc.arrays import Floats, Gray
from mammoqc.bundle import Bundle
from mammoqc.calibration.profile import signals
from mammoqc.checks.quality import image_quality
from mammoqc.checks.rules import Rules, read_rules
from mammoqc.cpus import usable_cpus
from mammoqc.decoders import DecoderPool
from mammoqc.detectors import Panel
from mammoqc.detectors.base import Measurement
from mammoqc.errors import MammoqcError
from mammoqc.explaining import (
    choose_hints,
    contradictions,
    heat_map,
    mark_expected,
    may_show_implant,
    merge_hints,
    reconstruction,
)
from mammoqc.files import find_files
from mammoqc.imaging.digest import pixel_digest
from mammoqc.imaging.legibility import why_illegible
from mammoqc.imaging.levels import grey_levels
from mammoqc.imaging.preprocessing import Case, prepare
from mammoqc.inference.batching import Batcher, Out, map_ahead
from mammoqc.inference.runtime import Runtime
from mammoqc.inputs import Image, as_file, each_file
from mammoqc.mammogram import Mammogram, Point, Unjudged
from mammoqc.measurements import landmark_network
from mammoqc.measurements.positioning import measure_positioning
from mammoqc.reading import FileBytes
from mammoqc.result import DetectorScore, Result, ScoredBy

ILLEGIBLE_SCORE = 20.0  # above any threshold, whatever was learned
GPU_LANES = 4  # while one batch is on the GPU, the others have the detectors that run on cores
GPU_BATCH = 4


@dataclass(frozen=True)
class Assessment:
    """A result, with what review and drift need once the image is gone."""

    result: Result
    features: Floats
    heat: Gray  # over the whole frame as it is stored, at an eighth of the working size
    reconstruction: Gray | None = None  # likewise, at half the working size
    levels: Floats | None = None
    nipple_line: tuple[Point, Point] | None = None  # in the stored image's pixels


class Model:
    def __init__(
        self,
        bundle: Bundle,
        runtime: Runtime,
        threads: int | None = None,
        rules: Rules | None = None,
    ) -> None:
        self.bundle = bundle
        self.rules = rules or read_rules()
        self.id = bundle.manifest.id
        self.provider = runtime.provider
        self._threads, self._batched = threads or usable_cpus(), runtime.like_gpu
        self._calibration = bundle.manifest.calibration
        self.panel = Panel(bundle.manifest.detectors, bundle.folder, runtime)
        self._landmarks = runtime.load(landmark_network.GRAPH)
        self._decoders = DecoderPool(usable_cpus())
        weakref.finalize(self, self._decoders.close)

    def score(self, path: Image) -> Result:
        """Score a path, bytes, a binary file object, a pydicom Dataset or a NumPy array.

        An image that is damaged or no mammogram gives an unjudged result.
        """
        file = as_file(path)
        if isinstance(file, Path) and not file.is_file():
            raise MammoqcError(
                f"{file} is not a file. For a folder, use score_all. For S3, use `mammoqc audit`."
            )
        image = self._decoders.read(file)
        if isinstance(image, Unjudged):
            return Result.unjudged(image, self.id)
        return self.assess([image])[0].result

    def score_all(self, *sources: Image | Iterable[Image]) -> Iterator[tuple[Any, Result]]:
        """Score images, folders and iterables of them, in order, working ahead on every core.

        Each result comes with its file's Path, or else with the object that was given.
        """
        assess = self.batcher(self.assess)

        def score(source: tuple[Any, Path | FileBytes]) -> tuple[Any, Result]:
            given, file = source
            image = self._decoders.read(file)
            if isinstance(image, Unjudged):
                return given, Result.unjudged(image, self.id)
            return given, assess(image).result

        return map_ahead(score, each_file(sources), usable_cpus() + assess.capacity)

    def check_study(self, results: Iterable[Result]) -> AdvisedStudy:
        """The checks, grade and advice of one study, from the results of its images."""
        return study_progress(results, self.rules).summary()

    def read(self, file: Path | FileBytes) -> Mammogram | Unjudged:
        return self._decoders.read(file)

    def read_all(self, *paths: Path | str) -> Iterator[tuple[Path, Mammogram | Unjudged]]:
        files, ahead = tee(find_files(map(Path, paths)))
        return zip(files, self._decoders.map(ahead), strict=True)

    def assess(self, mammograms: Sequence[Mammogram]) -> list[Assessment]:
        return self.assess_cases([prepare(mammogram) for mammogram in mammograms])

    def assess_cases(self, cases: Sequence[Case]) -> list[Assessment]:
        if len(cases) > 1 and not self._batched:
            alone = map_ahead(lambda case: self.assess_cases([case]), cases, self._threads)
            return [assessment for (assessment,) in alone]
        measured = self.panel.measure(cases)
        return [self._judge(*pair) for pair in zip(cases, measured, strict=True)]

    def batcher(
        self, work: Callable[[list[Mammogram]], Sequence[Out]], size: int = GPU_BATCH
    ) -> Batcher[Mammogram, Out]:
        """For `work` that calls `assess`. On a CPU its batches are of one image."""
        if self._batched:
            return Batcher(work, min(self._threads, GPU_LANES), size)
        return Batcher(work, self._threads, 1)

    def _judge(self, case: Case, measured: dict[str, Measurement]) -> Assessment:
        mammogram = case.mammogram
        features = np.concatenate([m.features for m in measured.values() if m.features is not None])
        raws = {name: measurement.raw for name, measurement in measured.items()}
        if not all(raw is None or math.isfinite(raw) for raw in raws.values()):
            failure = Unjudged(
                "failed", "model_error", "a detector gave no number", mammogram.header
            )
            return Assessment(
                Result.unjudged(failure, self.id), features, np.zeros((1, 1), np.uint8)
            )

        header = mammogram.header
        levels = grey_levels(case)
        looks = signals(levels, features)
        calibration = self._calibration.for_image(raws, header.device)
        scores = calibration.scores(raws, header.device, looks)
        score = ILLEGIBLE_SCORE if why_illegible(case) else round(calibration.combine(scores), 4)
        threshold = round(calibration.threshold, 4)
        hints = choose_hints(case, measured, scores, calibration) if score >= threshold else []

        positioning = measure_positioning(self._landmarks, case)
        implant = may_show_implant(measured, hints)
        quality = image_quality(case, positioning, self.rules, implant=implant)
        if quality.spoiled:
            hints, score = quality.hints, max(score, ILLEGIBLE_SCORE)
        elif quality.grade == "inadequate":
            hints, score = merge_hints(hints, quality.hints), max(score, threshold)
        result = Result.about(
            header,
            "scored",
            warnings=[
                *contradictions(header, hints),
                *mammogram.warnings,
                *self._calibration.warnings(header.device, looks, raws),
                *self.bundle.manifest.notices,
            ],
            score=score,
            threshold=threshold,
            flagged=score >= threshold,
            hints=mark_expected(header, hints),
            detectors={
                name: DetectorScore(
                    raw=None if raw is None else float(f"{raw:.6g}"),
                    score=round(scores[name], 4) if name in scores else None,
                )
                for name, raw in (raws | dict.fromkeys(self.bundle.manifest.lacks)).items()
            },
            scored_by=_scored_by(measured),
            view=header.view or positioning.view,
            landmarks=positioning.landmarks,
            measurements=quality.values,
            defects=(mammogram.detail and mammogram.detail.defects) or [],
            checks=quality.checks,
            grade=quality.grade,
            pixel_digest=pixel_digest(case),
            model=self.id,
        )
        return Assessment(
            result,
            features,
            heat_map(case, measured, scores, calibration),
            reconstruction(case, measured),
            levels,
            positioning.nipple_line,
        )


def _scored_by(measured: dict[str, Measurement]) -> ScoredBy | None:
    if "artefacts" not in measured:
        return None
    return "small_network" if measured["artefacts"].by_backbone is False else "backbone"
