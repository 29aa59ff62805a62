"""Fits the packaged starter model on CDD-CESM (CC BY 4.0), and on nothing else.

    python -m mammoqc_training.starter SOURCE --out core/mammoqc/starter_model

SOURCE holds images/NAME.jpg and an index.csv with the columns image, patient and view.
"""

import csv
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from mammoqc.bundle import MODEL_CARD, Bundle, Manifest, staging
from mammoqc.calibration.fitting import fit_calibration
from mammoqc.detectors import Panel
from mammoqc.errors import MammoqcError
from mammoqc.imaging.preprocessing import Case, Window, bounds_or_all, prepare, resize
from mammoqc.inference.backbone import WEIGHTS_FILE
from mammoqc.inference.runtime import Runtime
from mammoqc.mammogram import USUAL_DETECTOR_MM, WORKING_SIZE, Header, Mammogram, Pose, Unjudged
from mammoqc.model_card import model_card
from mammoqc.reading import read
from mammoqc.simulation import simulate
from mammoqc.simulation.canvas import Canvas, soften
from mammoqc_training.cache import Cache, Entry
from mammoqc_training.cvae_training import train_cvae
from mammoqc_training.measuring import measure, report
from mammoqc_training.provenance import describe_run
from mammoqc_training.settings import TrainSettings
from mammoqc_training.split import Split, distinct, split_by_patient
from mammoqc_training.train import fit_detectors

# The CVAE is cut down so that the starter's own files stay under 10 MB.
SETTINGS = {
    "epochs": 40,
    "batch_size": 32,
    "network": {"height": 256, "width": 128, "latent": 64},
    "teaching": {
        "simulations": 4000,
        "suspect_share": 0.02,
        "whole_frames": False,
        "leave_out": ["arm"],
    },
    "calibration_share": 0.35,
}
FRAME = (WORKING_SIZE, WORKING_SIZE * 4 // 5)
LOOKS = 3  # the collection has one maker's look, so its threshold is set on this many others too
NOTICE = (
    "Scored by the starter model, which has no exposure detector. "
    "A model trained on your own archive is more accurate."
)
CREDIT = (
    "Khaled R et al., Categorized Digital Database for Low energy and Subtracted Contrast Enhanced "
    "Spectral Mammography images (CDD-CESM), The Cancer Imaging Archive, doi:10.7937/29kw-ae92, "
    "CC BY 4.0"
)
UNNAMED = "unnamed"


def main(
    source: Path,
    out: Annotated[Path, typer.Option()],
    cache_dir: Annotated[Path, typer.Option("--cache")] = Path("build/starter-cache"),
) -> None:
    settings, cache = TrainSettings.model_validate(SETTINGS), Cache(cache_dir)
    split = read_split(source, cache, settings)
    cvae = train_cvae(split, cache, settings)
    with staging(out) as folder:
        detectors = fit_detectors(cvae.network, split, cache, settings, folder)
        total = len(split.calibration) * (1 + LOOKS)
        cases = in_many_looks(split.calibration, cache)
        samples = measure(Panel(detectors, folder, Runtime()), cases, total)
        manifest = Manifest(
            detectors=detectors,
            calibration=fit_calibration(samples, settings.fusion, settings.flag_share),
            notices=[NOTICE],
            lacks=["placement", "exposure"],
            provenance=describe_run(split, settings, cvae) | {"data_credit": CREDIT},
        )
        report(manifest.calibration)
        (folder / MODEL_CARD).write_text(model_card(manifest), encoding="utf-8")
        Bundle.seal(folder, manifest)
        (folder / WEIGHTS_FILE).unlink()  # each user fetches them from their publisher


def read_split(source: Path, cache: Cache, settings: TrainSettings) -> Split:
    """Images without a patient id cannot be split by patient, so they all go to training."""
    with (source / "index.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    entries = []
    for row in rows:
        path = source / "images" / f"{row['image']}.jpg"
        header = Header(patient_id=row["patient"] or UNNAMED, view=row["view"])
        case = prepare(on_a_detector(path, header))
        entries.append(cache.store(path, case))
        if header.view == "MLO":
            copy = cache.folder / path.name  # the cache wants a file for each image
            copy.touch()
            entries.append(cache.store(copy, prepare(with_muscle(case, _seeded(path)))))
    split = split_by_patient([entry for entry in entries if entry.patient != UNNAMED], settings)
    unnamed = [replace(e, patient=e.digest) for e in distinct(entries) if e.patient == UNNAMED]
    return replace(split, training=split.training + unnamed)


def on_a_detector(path: Path, header: Header) -> Mammogram:
    """The collection is cropped tight, so give each breast a lifelike size on a whole frame."""
    image = read(path)
    if isinstance(image, Unjudged):
        raise MammoqcError(f"{path}: {image.reason}")
    crop = Window(*bounds_or_all(prepare(image).breast)).cut(image.pixels)
    oblique = header.view == "MLO"
    random = _seeded(path)
    scale = min(
        random.uniform(0.75 if oblique else 0.55, 0.98) * FRAME[0] / crop.shape[0],
        0.9 * FRAME[1] / crop.shape[1],
    )
    crop = resize(crop, [round(side * scale) for side in crop.shape])
    top = 0 if oblique else (FRAME[0] - len(crop)) // 2
    pixels = Window(0, -top, FRAME[1], FRAME[0]).cut(crop)
    return Mammogram(header, pixels, USUAL_DETECTOR_MM / WORKING_SIZE, Pose(*FRAME))


def with_muscle(case: Case, random: np.random.Generator) -> Mammogram:
    """These diagnostic views show little muscle, and the broad one of screening would be news."""
    c = Canvas(case, random, "training")
    left, top, width, height = c.box
    half = c.uniform(0.4, 0.85) * width, c.uniform(0.3, 0.65) * height
    radius = c.radius((left, top), half, 0, c.uniform(0.9, 1.6)) + 0.02 * c.clouds(40)
    muscle = soften((radius < 1).astype(np.float32), c.uniform(1, 4)) * c.breast
    thickness = c.uniform(0.3, 0.6) + c.uniform(0, 0.5) * (1 - radius)
    c.cover(muscle * thickness, c.white + c.grain() * c.uniform(0.5, 2))
    return replace(case.mammogram, pixels=c.pixels())


def _seeded(path: Path) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(path.name.encode()))


def in_many_looks(entries: Sequence[Entry], cache: Cache) -> Iterator[tuple[Case, str]]:
    for entry in entries:
        case, random = cache.case(entry), np.random.default_rng(int(entry.digest, 16))
        yield case, entry.patient
        for _ in range(LOOKS):
            yield prepare(simulate(case, [], random).mammogram), entry.patient


if __name__ == "__main__":
    typer.run(main)
