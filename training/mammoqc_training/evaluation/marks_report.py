"""`evaluate --marks`: a model's landmarks and checks, against a file of marks."""

import base64
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mammoqc.checks.rules import Rules
from mammoqc.errors import MammoqcError
from mammoqc.files import find_files
from mammoqc.imaging.preprocessing import Case, prepare
from mammoqc.mammogram import Mammogram, Unjudged
from mammoqc.model import Model
from mammoqc.overlay import overlay_png
from mammoqc.progress import tracked
from mammoqc.reading import read_header
from mammoqc.result import Result
from mammoqc.text import printable
from mammoqc_training.evaluation.folder import Folder
from mammoqc_training.evaluation.pages import render
from mammoqc_training.labels import File
from mammoqc_training.landmarks.agreement import Pair, agreement
from mammoqc_training.landmarks.marked_results import marked_result
from mammoqc_training.landmarks.marks import Marks, match_marks

PAGE, FIGURES = "positioning.html", "positioning.json"
WORST_SHOWN = 8


def evaluate_marks(
    archives: Sequence[Path], mark_file: Path, out: Path, model: Model
) -> dict[str, Any]:
    marks = match_marks(mark_file, headers_of(archives))
    folder, pairs, assumed = Folder.claim(out), {}, 0
    for path, image in tracked(model.read_all(*marks), "Measuring", len(marks)):
        if isinstance(image, Mammogram):
            case = prepare(image)
            found = model.assess_cases([case])[0].result
            pairs[path] = pair_of(case, marks[path], found, model.rules)
            assumed += not image.spacing_stated
    if not pairs:
        raise MammoqcError(f"no image that {mark_file} names could be scored")
    figures = agreement(list(pairs.values()), model.rules)
    figures |= {"unjudged": len(marks) - len(pairs), "assumed_spacing": assumed}
    worst = {
        landmark: [_picture(model, path, marks[path]) for path in _worst(pairs, landmark)]
        for landmark in ("nipple", "pectoral_line")
    }
    folder.write(FIGURES, json.dumps(figures, indent=1) + "\n")
    folder.write(PAGE, render(PAGE, figures=figures, worst=worst))
    return figures


def headers_of(archives: Sequence[Path]) -> Iterator[File]:
    for path in find_files(archives):
        header = read_header(path)
        yield path, header.header if isinstance(header, Unjudged) else header


def pair_of(case: Case, marks: Marks, found: Result, rules: Rules) -> Pair:
    image = case.mammogram
    corners = [image.pose.stored_point(p, image.pixels.shape) for p in ((0, 0), (1, 1))]
    width, height = image.spacing_mm / np.abs(np.subtract(corners[1], corners[0]))
    names = frozenset(name.replace("muscle_edge", "pectoral_line") for name in marks.points)
    view = marks.view or found.view
    return Pair(
        marked_result(case, marks, view, rules), found, view, names, (float(width), float(height))
    )


def _worst(pairs: dict[Path, Pair], landmark: str) -> list[Path]:
    relevant = (p for p in pairs if landmark == "nipple" or pairs[p].view == "MLO")
    errors = {path: error for path in relevant if (error := pairs[path].error(landmark))}
    return sorted(errors, key=errors.__getitem__, reverse=True)[:WORST_SHOWN]


def _picture(model: Model, path: Path, marks: Marks) -> dict[str, str]:
    ((_, image),) = model.read_all(path)
    assert isinstance(image, Mammogram)
    (assessment,) = model.assess([image])
    plain = replace(assessment, heat=np.zeros_like(assessment.heat))
    points = [(x, y) for one in marks.points.values() for x, y in one]
    png = overlay_png(image, plain, marks=points)
    return {"name": printable(path.name), "png": base64.b64encode(png).decode()}
