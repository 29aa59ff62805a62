"""The images of CDD-CESM and CBIS-DDSM, and the part of the work that each patient serves."""

import csv
import hashlib
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from mammoqc.arrays import Floats, Gray
from mammoqc.cpus import usable_cpus
from mammoqc.imaging.preprocessing import Case, Window, bounds_or_all, prepare
from mammoqc.inference.batching import map_ahead
from mammoqc.mammogram import Header, Unjudged
from mammoqc.reading import read
from mammoqc.simulation.canvas import soften
from mammoqc_training.starter.cropped import on_a_detector, with_muscle
from mammoqc_training.starter.real_faults import FaultMark, label_image, read_fault_marks

Part = Literal["training", "validation", "calibration", "test"]

DIGITAL, FILM = "cdd-cesm", "cbis-ddsm"
INDEXES = {DIGITAL: "index.csv", FILM: "images.csv"}
PART_LIMITS: dict[Part, float] = {"test": 0.17, "calibration": 0.34, "validation": 0.36}
COPY_CORRELATION = 0.8


@dataclass(frozen=True)
class OpenFile:
    path: Path
    collection: str
    patient: str | None
    view: str
    marks: list[FaultMark]
    part: Part = "training"

    @property
    def ordinary(self) -> bool:
        return all(mark.severity == "slight" for mark in self.marks)

    @property
    def gross(self) -> bool:
        return any(mark.severity == "gross" for mark in self.marks)


@dataclass(frozen=True)
class OpenImage:
    file: OpenFile
    case: Case
    labels: Gray  # of its real faults


def list_files(source: Path) -> list[OpenFile]:
    """Half of the patients with a fault teach, and half are for tests.

    Files without a patient id cannot be split by patient, so they all go to training.
    """
    files = list(_listed(source))
    faulty = {f.patient for f in files if f.patient and not f.ordinary}
    gross = {f.patient for f in files if f.gross}
    parts: dict[str | None, Part] = {None: "training"}
    for i, patient in enumerate(sorted(faulty, key=lambda p: (p in gross, _chance(p)))):
        parts[patient] = "training" if i % 2 else "test"
    return [replace(f, part=parts.get(f.patient) or _part(str(f.patient))) for f in files]


def read_open_images(source: Path) -> list[OpenImage]:
    """Without those that have no patient id and copy an image of a patient who has one."""
    read = map_ahead(_read_images, list_files(source), usable_cpus())
    images = [image for some in read for image in some]
    named = np.stack([_thumbnail(image) for image in images if image.file.patient])
    return [i for i in images if i.file.patient or (named @ _thumbnail(i)).max() < COPY_CORRELATION]


def _thumbnail(image: OpenImage) -> Floats:
    """The breast's structure, of unit length."""
    crop = Window(*bounds_or_all(image.case.breast)).cut(image.case.mammogram.pixels, (48, 32))
    detail = (crop - soften(crop.astype(np.float32), 2)).ravel()
    return np.asarray(detail / np.linalg.norm(detail))


def _read_images(file: OpenFile) -> Sequence[OpenImage]:
    """No image if the reader refuses the file, and two of a digital MLO: one with more muscle."""
    mammogram = read(file.path)
    if isinstance(mammogram, Unjudged):
        return []
    header = Header(patient_id=file.patient or file.path.stem, view=file.view)
    case, labels = prepare(replace(mammogram, header=header)), label_image(file.marks, mammogram)
    if file.collection == FILM:
        return [OpenImage(file, case, labels)]
    random = np.random.default_rng(zlib.crc32(file.path.name.encode()))
    mammogram, labels = on_a_detector(case, labels, random)
    cases = [prepare(mammogram)]
    if file.view == "MLO":
        cases.append(prepare(with_muscle(cases[0], random)))
    return [OpenImage(file, case, labels) for case in cases]


def _listed(source: Path) -> Iterator[OpenFile]:
    marks = read_fault_marks()
    for collection, index in INDEXES.items():
        with (source / collection / index).open(newline="", encoding="utf-8") as rows:
            for row in csv.DictReader(rows):
                name, patient = f"{collection}/images/{row['image']}.jpg", row["patient"] or None
                yield OpenFile(source / name, collection, patient, row["view"], marks.get(name, []))


def _part(patient: str) -> Part:
    return next(
        (part for part, limit in PART_LIMITS.items() if _chance(patient) < limit), "training"
    )


def _chance(patient: str) -> float:
    return int.from_bytes(hashlib.sha256(patient.encode()).digest()[:4]) / 2**32
