"""Fits the packaged starter model on CDD-CESM and CBIS-DDSM, and on nothing else.

    python -m mammoqc_training.starter SOURCE --out core/mammoqc/starter_model

SOURCE holds cdd-cesm/index.csv and cbis-ddsm/images.csv, with the columns image, patient and view,
and beside each a folder images/ of NAME.jpg. It needs 16 GB of memory, and a GPU or some hours.
"""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import torch
import typer

from mammoqc.artefacts import ARTEFACTS
from mammoqc.bundle import MODEL_CARD, Bundle, Manifest, staging
from mammoqc.cpus import usable_cpus
from mammoqc.detectors.cascade import CascadeSettings, Estimate, raw_values
from mammoqc.detectors.frame import Exposure
from mammoqc.imaging.preprocessing import Case
from mammoqc.inference.backbone import WEIGHTS_FILE
from mammoqc.inference.batching import map_ahead
from mammoqc.inference.patch_networks import PatchNetworks
from mammoqc.inference.runtime import Runtime
from mammoqc.model_card import model_card
from mammoqc.starter import NOTICE
from mammoqc_training.cache import Cache, Entry
from mammoqc_training.cvae_training import train_cvae
from mammoqc_training.measuring import calibration_panel, measure, report
from mammoqc_training.provenance import describe_run
from mammoqc_training.settings import TrainSettings
from mammoqc_training.split import Split
from mammoqc_training.starter.confidence import fit_artefact_confidence, fit_exposure_confidence
from mammoqc_training.starter.examples import Examples, simulate_examples
from mammoqc_training.starter.exposure import fit_exposure
from mammoqc_training.starter.levelling import level_classes
from mammoqc_training.starter.networks import Networks, Schedule, fit_networks
from mammoqc_training.starter.open_images import OpenImage, Part, read_open_images
from mammoqc_training.starter.threshold import calibration_cases, cautious_calibration
from mammoqc_training.teaching.doubts import fit_doubts
from mammoqc_training.train import fit_paper_detectors

CVAE_EPOCHS = 25
HELD_OUT_SHARE = 0.15  # as many examples of held-out patients, to fit the confidence
CREDITS = [
    "Khaled R et al., Categorized Digital Database for Low energy and Subtracted Contrast Enhanced "
    "Spectral Mammography images (CDD-CESM), The Cancer Imaging Archive, doi:10.7937/29kw-ae92, "
    "CC BY 4.0",
    "Lee RS et al., Curated Breast Imaging Subset of DDSM, The Cancer Imaging Archive, "
    "doi:10.7937/K9/TCIA.2016.7O02S9CY, CC BY 3.0",
    "The small network started from timm/mobilenetv3_large_100.ra_in1k, Apache-2.0",
]


def main(source: Path, out: Annotated[Path, typer.Option()]) -> None:
    schedule, settings = Schedule(), TrainSettings(epochs=CVAE_EPOCHS)
    images = read_open_images(source)
    training = [image for image in images if image.file.part == "training"]
    examples = simulate_examples(training, schedule.examples, settings.seed)
    count = round(HELD_OUT_SHARE * schedule.examples)
    held_out = simulate_examples(ordinary(images, "calibration"), count, settings.seed + 1)
    networks = fit_networks(examples, schedule, settings.seed)
    level_classes(networks, held_out)
    write_bundle(networks, images, examples, held_out, schedule, settings, out)


def write_bundle(
    networks: Networks,
    images: Sequence[OpenImage],
    examples: Examples,
    held_out: Examples,
    schedule: Schedule,
    settings: TrainSettings,
    out: Path,
) -> None:
    with staging(out) as folder, TemporaryDirectory() as scratch:
        networks.export(torch.from_numpy(examples.pictures[:4, None]) / 255, folder)
        cache = Cache(Path(scratch))
        split = Split(*(_stored(ordinary(images, part), cache) for part in _CVAE_PARTS))
        cvae = train_cvae(split, cache, settings)
        cases = list(calibration_cases(ordinary(images, "calibration")))
        exposure = fit_exposure(examples, settings.seed, folder)
        detectors = fit_paper_detectors(cvae.network, split, cache, settings, folder) | {
            "cascade": _cascade_settings([case for case, _ in cases], held_out, folder),
            Exposure.name: exposure.model_dump()
            | {"confidence": fit_exposure_confidence(held_out, folder).model_dump()},
        }
        samples = measure(calibration_panel(detectors, folder), cases, len(cases))
        provenance = describe_run(split, settings, cvae)
        provenance["settings"]["teaching"] = asdict(schedule)
        manifest = Manifest(
            detectors=detectors,
            calibration=cautious_calibration(samples, settings),
            notices=[NOTICE],
            lacks=["placement"],
            provenance=provenance | {"credits": CREDITS},
        )
        report(manifest.calibration)
        (folder / MODEL_CARD).write_text(model_card(manifest), encoding="utf-8")
        Bundle.seal(folder, manifest)
        (folder / WEIGHTS_FILE).unlink()  # each user fetches them from their publisher


_CVAE_PARTS: tuple[Part, ...] = ("training", "validation", "calibration")


def ordinary(images: Sequence[OpenImage], part: Part) -> list[OpenImage]:
    return [image for image in images if image.file.part == part and image.file.ordinary]


def _stored(images: Sequence[OpenImage], cache: Cache) -> list[Entry]:
    by_file = {image.file.path: image.case for image in images}
    return [cache.store(path, case) for path, case in by_file.items()]


def _cascade_settings(cases: Sequence[Case], held_out: Examples, folder: Path) -> dict[str, Any]:
    networks = PatchNetworks(folder, Runtime(threads=1))

    def estimated(case: Case) -> dict[str, float]:
        (estimate,) = Estimate.of([case], networks)
        return raw_values(estimate.values, estimate.scene.occupied())

    return CascadeSettings(
        artefacts=list(ARTEFACTS),
        confidence=fit_artefact_confidence(held_out, folder),
        doubts=fit_doubts(list(map_ahead(estimated, cases, usable_cpus()))),
    ).model_dump()


if __name__ == "__main__":
    typer.run(main)
