"""Scoring a cohort's labelled images into records."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from mammoqc.imaging.preprocessing import Case
from mammoqc.model import Model
from mammoqc.progress import tracked
from mammoqc.result import Result
from mammoqc.text import printable
from mammoqc_training.cache import Cache, Entry, batches
from mammoqc_training.evaluation.cohort import Cohort
from mammoqc_training.evaluation.folder import Folder, picture_name
from mammoqc_training.evaluation.records import Record, Traits
from mammoqc_training.fingerprints import Fingerprints

TEXT_LEVEL = 128  # burned-in letters are near white, and stay above this when shrunk
LEAST_TEXT_PIXELS = 20
PICTURE_SIZE = 400
BOX_COLOUR = (60, 190, 255)  # amber, in OpenCV's order


class Scorer:
    def __init__(self, cohort: Cohort, cache: Cache, folder: Folder) -> None:
        self.cohort, self.cache, self.folder = cohort, cache, folder
        self._numbers = {name: i for i, name in enumerate(sorted(set(cohort.people.values())), 1)}

    def results(
        self, model: Model, entries: Sequence[Entry]
    ) -> Iterator[tuple[Entry, Case, Result]]:
        """For those of the entries that have a label."""
        groups = batches(self.cohort.labelled(entries), 16)
        for group in tracked(groups, "Scoring", len(groups)):
            cases = [self.cache.case(entry) for entry in group]
            results = [assessment.result for assessment in model.assess_cases(cases)]
            yield from zip(group, cases, results, strict=True)

    def records(
        self,
        model: Model,
        entries: Sequence[Entry],
        seen: Fingerprints | None,
        fold: int | None = None,
    ) -> Iterator[Record]:
        """Also keeps a picture of each image that a gallery could show."""
        for entry, case, result in self.results(model, entries):
            record = self._record(
                entry.path,
                result=result,
                patient=self._numbers[self.cohort.person(entry)],
                digest=None if entry.blank else entry.digest,
                fold=fold,
                overlap=seen.overlap(entry) if seen else None,
                traits=traits_of(case),
            )
            if result.flagged or record.label == "outlier":
                self.folder.write(picture_name(record), _picture(case, result))
            yield record

    def unjudged(self) -> list[Record]:
        return [
            self._record(path, result=Result.unjudged(file, None))
            for path, file in self.cohort.archive.unjudged.items()
            if path in self.cohort.rows
        ]

    def _record(self, path: Path, **fields: Any) -> Record:
        row = self.cohort.rows[path]
        labelled = {"label": row.label, "category": row.category, "cancer": row.cancer}
        return Record.model_validate({"path": printable(str(path)), **labelled, **fields})


def traits_of(case: Case) -> Traits:
    pixels = case.mammogram.pixels
    apart = cv2.dilate(case.breast.astype(np.uint8), np.ones((15, 15), np.uint8)) == 0
    return Traits(
        brightness=float((pixels if case.blank else pixels[case.breast]).mean()),
        breast_cm2=float(case.breast.sum()) * case.mammogram.spacing_mm**2 / 100,
        burned_in_text=bool((pixels[apart] > TEXT_LEVEL).sum() >= LEAST_TEXT_PIXELS),
    )


def _picture(case: Case, result: Result) -> bytes:
    """The frame as it is stored, with the first hint's box."""
    pose = case.mammogram.pose
    frame = pose.undo(case.mammogram.pixels)
    scale = PICTURE_SIZE / max(frame.shape)
    small = cv2.resize(frame, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    picture = cv2.cvtColor(small, cv2.COLOR_GRAY2BGR)
    if result.hints and (box := result.hints[0].box):
        scales = [small.shape[1] / pose.columns, small.shape[0] / pose.rows] * 2
        shown = [round(edge * scale) for edge, scale in zip(box, scales, strict=True)]
        cv2.rectangle(picture, shown, BOX_COLOUR, 2)
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()
