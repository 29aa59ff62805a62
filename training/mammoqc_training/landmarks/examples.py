"""Marked images on the working frame, as the landmark network learns from them."""

import csv
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mammoqc.arrays import Floats
from mammoqc.errors import MammoqcError
from mammoqc.imaging.preprocessing import Case, prepare
from mammoqc.mammogram import Header, Unjudged
from mammoqc.progress import tracked
from mammoqc.reading import read
from mammoqc_training.landmarks.marks import Marks, read_marks

MARK_FILES = Path(__file__).with_name("mark_files")
# Each sign that is learned from a judgement: the check's name, and the answer that means the sign.
JUDGED_SIGNS = {
    "nipple_in_profile": ("nipple_in_profile", True),
    "fold_open": ("inframammary_fold", True),
    "sagging": ("no_sagging", False),
    "fat_behind_gland": ("fat_behind_gland", True),
    "skin_fold": ("no_skin_fold", False),
}
HELD_OUT_ONE_IN = 10


@dataclass(frozen=True)
class Example:
    """Upright, with the chest wall on the left. What is not known is left out of its mappings."""

    case: Case
    points: Mapping[str, Floats]
    signs: Mapping[str, bool]
    collection: str = ""
    name: str = ""

    @property
    def oblique(self) -> bool:
        return self.signs["oblique"]


def read_examples(source: Path, mark_files: Path = MARK_FILES) -> Iterator[Example]:
    """`source` has a folder for each file of marks, with the same name."""
    for file in sorted(mark_files.glob("*.csv")):
        with file.open(newline="", encoding="utf-8") as text:
            patients = {row["path"]: row["patient"] for row in csv.DictReader(text)}
        marked = read_marks(file)
        for marks in tracked(marked, f"Reading {file.stem}", len(marked)):
            header = Header(patient_id=patients[marks.row.path] or None, view=marks.view)
            example = _example(source / file.stem / marks.row.path, header, marks)
            yield replace(example, collection=file.stem, name=marks.row.path)


def _example(path: Path, header: Header, marks: Marks) -> Example:
    image = read(path)
    if isinstance(image, Unjudged):
        raise MammoqcError(f"{path}: {image.reason}")
    # These collections are stored upright, which is surer than the reader's guess.
    pixels = replace(image.pose, content=None).undo(image.pixels)
    pose = replace(image.pose, transposed=False, flipped_y=False)
    if image.pose.transposed:
        on_left, on_right = (half.mean() for half in np.array_split(pixels, 2, axis=1))
        pose = replace(pose, flipped_x=on_right > on_left)
    pixels = pose.apply(pixels)
    points = {
        name: np.array([pose.working_point(p, pixels.shape) for p in stored]).reshape(-1, 2)
        for name, stored in marks.points.items()
    }
    signs = {
        sign: marks.judgements[check] == answer
        for sign, (check, answer) in JUDGED_SIGNS.items()
        if check in marks.judgements
    }
    if marks.judgements.get("no_tissue_cut_off"):
        signs |= {"side_lost": False, "front_lost": False}
    case = prepare(replace(image, header=header, pixels=pixels, pose=pose))
    return Example(case, points, signs | {"oblique": marks.view == "MLO"})


def split(examples: Sequence[Example]) -> tuple[list[Example], list[Example]]:
    """Those to fit on, and those held out by patient.

    None is held out of a collection in which some images name no patient, as they may be of any.
    """
    patients = [example.case.mammogram.header.patient_id or "" for example in examples]
    unsplit = {e.collection for e, patient in zip(examples, patients, strict=True) if not patient}
    parts: tuple[list[Example], list[Example]] = [], []
    for example, patient in zip(examples, patients, strict=True):
        drawn = zlib.crc32(patient.encode()) % HELD_OUT_ONE_IN == 0
        parts[drawn and example.collection not in unsplit].append(example)
    return parts
