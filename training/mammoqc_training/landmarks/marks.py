"""Mark files: a CSV of landmarks and judgements, for fitting and for `evaluate --marks`."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mammoqc.arrays import Floats
from mammoqc.checks.registry import IMAGE_CHECKS
from mammoqc.errors import MammoqcError
from mammoqc.progress import say
from mammoqc.reading.views import VIEW_CODES
from mammoqc_training.csv_files import ANSWERS, MISSING, read_records, word_of
from mammoqc_training.labels import File, Labels, Row

KEYS = ("sop_instance_uid", "path", "image")
COLUMNS = {
    "nipple": [("nipple_x", "nipple_y")],
    "muscle_edge": [(f"x{n}", f"y{n}") for n in range(1, 5)],
    "inframammary_fold": [("fold_x", "fold_y")],
}
ABSENT = "none"


@dataclass(frozen=True)
class Marks:
    """Of one image. What was not marked is left out, and an absent landmark has no points."""

    row: Row
    view: str | None
    points: Mapping[str, Floats]  # by landmark: rows of x, y in the stored image's pixels
    judgements: Mapping[str, bool]  # by check: whether it is met


def read_marks(file: Path) -> list[Marks]:
    named = [name for pairs in COLUMNS.values() for pair in pairs for name in pair]
    marks = []
    for line, cells in read_records(file, KEYS, ("view", *named, *IMAGE_CHECKS)):
        try:
            marks.append(_marks(line, cells))
        except ValueError as error:
            raise MammoqcError(f"{file}, line {line}: {error}") from None
    if not any(one.points or one.judgements for one in marks):
        raise MammoqcError(f"{file} holds no marks. Name its columns {', '.join(named)}.")
    return marks


def match_marks(file: Path, files: Iterable[File]) -> dict[Path, Marks]:
    """The marks of a file, by the image that they belong to."""
    by_line = {one.row.line: one for one in read_marks(file)}
    matches = Labels(file, [one.row for one in by_line.values()]).match(files)
    if not matches.rows:
        raise MammoqcError(f"no row of {file} names an image of the archive")
    if matches.unmatched:
        count, line = len(matches.unmatched), matches.unmatched[0].line
        say(f"{count} rows of {file} match no image, the first on line {line}.")
    if hidden := by_line.keys() - {r.line for r in (*matches.rows.values(), *matches.unmatched)}:
        raise MammoqcError(f"{file}: the image of line {min(hidden)} is marked again further down")
    return {path: by_line[row.line] for path, row in matches.rows.items()}


def _marks(line: int, cells: Mapping[str, str]) -> Marks:
    cells = {name: text for name, text in cells.items() if word_of(text) not in ("", *MISSING)}
    uid, path, image = (cells.get(key, "").removeprefix("'") for key in KEYS)
    points = {}
    for landmark, pairs in COLUMNS.items():
        given = [pair for pair in pairs if cells.keys() & set(pair)]
        if word_of(cells.get(pairs[0][0], "")) == ABSENT:
            points[landmark] = np.empty((0, 2))
        elif given:
            points[landmark] = np.array([[_number(cells, name) for name in pair] for pair in given])
    if len(np.unique(points.get("muscle_edge", np.empty((0, 2))), axis=0)) == 1:
        raise ValueError("the muscle's edge needs two points or more")
    judgements = {name: _answer(cells, name) for name in IMAGE_CHECKS if name in cells}
    row = Row(line, uid, path or image, label=None, category=None, cancer=None)
    return Marks(row, _view(cells["view"]) if "view" in cells else None, points, judgements)


def _view(text: str) -> str:
    if not (found := re.fullmatch(rf"[LR]??[ _-]?({'|'.join(VIEW_CODES)})", text.upper())):
        raise ValueError("view must be a name such as CC or MLO")
    return found[1]


def _number(cells: Mapping[str, str], name: str) -> float:
    text = cells.get(name, "")
    if re.fullmatch(r"[1-9]\d?,\d{3}", text):
        raise ValueError(f"{name} is '{text}', which can be read in two ways. Leave out the comma.")
    try:
        if math.isfinite(number := float(text.replace(",", "."))):
            return number
    except ValueError:
        pass
    raise ValueError(f"{name} must be a number of pixels")


def _answer(cells: Mapping[str, str], name: str) -> bool:
    if (met := ANSWERS.get(word_of(cells[name]))) is None:
        raise ValueError(f"{name} must be 1, 0 or empty")
    return met
