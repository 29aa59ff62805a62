"""The real faults of the open collections, which are model-labelled in `mark_files/faults.csv`."""

import csv
import math
from collections import defaultdict
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from pydantic import BaseModel

from mammoqc.arrays import Gray
from mammoqc.artefacts import ARTEFACTS, ORDINARY, UNSURE
from mammoqc.mammogram import Mammogram

MARK_FILE = Path(__file__).with_name("mark_files") / "faults.csv"
ARTEFACT_OF_KIND = {"body_part": "object", "streak": "band"}  # other kinds keep their name
TAUGHT_IF_UNSURE = ("fold", "object")  # gross ones are too few to learn from


class FaultMark(BaseModel, frozen=True):
    """A line with a width, or else a box, in the file's pixels."""

    file: str
    kind: str
    severity: Literal["slight", "unsure", "gross"]  # a flag is wrong, arguable, or wanted
    x1: float
    y1: float
    x2: float
    y2: float
    width: float | None = None

    @property
    def artefact(self) -> str:
        return ARTEFACT_OF_KIND.get(self.kind, self.kind)


def read_fault_marks(path: Path = MARK_FILE) -> dict[str, list[FaultMark]]:
    marks = defaultdict(list)
    with path.open(newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            marks[row["file"]].append(FaultMark.model_validate({k: v for k, v in row.items() if v}))
    return dict(marks)


def label_image(marks: list[FaultMark], mammogram: Mammogram) -> Gray:
    """Over the working frame. Slight faults stay ordinary, so that they are learned as no flag."""
    pose, shape = mammogram.pose, mammogram.pixels.shape
    labels = np.full(shape, ORDINARY, np.uint8)
    scale = math.dist(pose.working_point((0, 0), shape), pose.working_point((1, 0), shape))
    for mark in sorted(marks, key=lambda mark: mark.severity == "gross"):
        if mark.severity == "slight":
            continue
        sure = mark.artefact in (ARTEFACTS if mark.severity == "gross" else TAUGHT_IF_UNSURE)
        label = 1 + list(ARTEFACTS).index(mark.artefact) if sure else UNSURE
        ends = [(mark.x1, mark.y1), (mark.x2, mark.y2)]
        start, end = np.rint([pose.working_point(point, shape) for point in ends]).astype(int)
        if mark.width:
            cv2.line(labels, start.tolist(), end.tolist(), label, max(round(mark.width * scale), 3))
        else:  # a box's corners hold ordinary tissue too
            cv2.rectangle(labels, start.tolist(), end.tolist(), UNSURE, cv2.FILLED)
            oval = ((start + end) / 2).tolist(), np.abs(end - start).tolist(), 0
            cv2.ellipse(labels, oval, label, cv2.FILLED)
    return labels
