"""From an archive, and any verdicts on it, to a model bundle."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from mammoqc.bundle import MODEL_CARD, Bundle, Manifest, read_manifest, refuse_to_overwrite, staging
from mammoqc.calibration.fitting import fit_calibration
from mammoqc.calibration.scoring import UNNAMED
from mammoqc.files import CACHE_ENDING
from mammoqc.model_card import model_card
from mammoqc.progress import say
from mammoqc.starter import PACKAGED
from mammoqc_training.archive import read_archive
from mammoqc_training.cache import Cache, Entry
from mammoqc_training.cvae_fitting import fit_cvae_detector
from mammoqc_training.cvae_training import train_cvae
from mammoqc_training.exclusion import exclude
from mammoqc_training.faulty_devices import faulty_devices
from mammoqc_training.fingerprints import write_fingerprints
from mammoqc_training.labels import read_labels
from mammoqc_training.measuring import (
    MOST_CALIBRATION_IMAGES,
    calibration_panel,
    measure_entries,
    report,
)
from mammoqc_training.networks.cvae import CVAE
from mammoqc_training.provenance import describe_run
from mammoqc_training.settings import TrainSettings
from mammoqc_training.split import (
    LEAST_IMAGES,
    Split,
    TooFewImages,
    at_most,
    distinct,
    split_by_patient,
    without_patients,
)
from mammoqc_training.teaching.fitting import fit_taught_detectors
from mammoqc_training.teaching.reviewed import Lessons, choose_lessons
from mammoqc_training.verdicts import NO_VERDICTS, Verdicts


def train(
    archives: Sequence[Path],
    out: Path,
    settings: TrainSettings,
    cache_dir: Path | None = None,
    exclude_file: Path | None = None,
    label_file: Path | None = None,
    hold_out: float = 0,
) -> Bundle:
    """Without `cache_dir`, work beside `out` and clear up once the bundle is written."""
    refuse_to_overwrite(out)
    listed = read_labels(exclude_file) if exclude_file else None
    labels = read_labels(label_file) if label_file else None
    cache = Cache(cache_dir or out.resolve().with_name(f"{out.resolve().name}{CACHE_ENDING}"))
    archive = read_archive(archives, cache, settings.patient_pattern)
    verdicts = Verdicts.find(archive, labels) if labels else NO_VERDICTS
    entries = exclude(archive, listed) if listed else archive.entries
    excluded = len(archive.entries) - len(entries)
    if hold_out:
        before, entries = len(entries), without_patients(entries, hold_out)
        say(f"Holding out {before - len(entries)} images, by patient, to compare models on.")
    try:
        bundle = fit(entries, cache, settings, out, excluded, verdicts)
    except TooFewImages:  # there is nothing to resume
        if cache_dir is None:
            shutil.rmtree(cache.folder)
        raise
    if cache_dir is None:
        shutil.rmtree(cache.folder)
    return bundle


def fit(
    entries: Sequence[Entry],
    cache: Cache,
    settings: TrainSettings,
    out: Path,
    excluded: int = 0,
    verdicts: Verdicts = NO_VERDICTS,
) -> Bundle:
    """Fit everything on these images and no others. `excluded` is only for the record."""
    split, lessons = divide(entries, settings, verdicts)
    faulty = faulty_devices(distinct(entries), cache) if settings.method == "full" else set()
    split = _without_devices(split, faulty, verdicts)
    cvae = train_cvae(split, cache, settings)
    provenance = describe_run(split, settings, cvae)
    provenance["excluded_images"] = excluded + sum(e.digest in verdicts.outliers for e in entries)
    if verdicts != NO_VERDICTS:
        provenance["review"] = _describe_review(entries, verdicts, lessons)
    with staging(out) as folder:
        detectors, general = fit_paper_detectors(cvae.network, split, cache, settings, folder), None
        if settings.method == "full":
            detectors |= fit_taught_detectors(
                split, cache, settings.teaching, settings.seed, folder, verdicts, lessons
            )
            general = read_manifest(PACKAGED).calibration.as_general()
        held_out = at_most(split.calibration, MOST_CALIBRATION_IMAGES)
        samples = measure_entries(calibration_panel(detectors, folder), held_out, cache, verdicts)
        manifest = Manifest(
            detectors=detectors,
            calibration=fit_calibration(
                samples, settings.fusion, settings.flag_share, faulty, general
            ),
            lacks=["placement"] if "exposure" in detectors else [],  # results keep that key
            provenance=provenance,
        )
        report(manifest.calibration)
        write_fingerprints(entries, chain(split.training, *lessons.values()), folder, out)
        (folder / MODEL_CARD).write_text(model_card(manifest), encoding="utf-8")
        Bundle.seal(folder, manifest)
    return Bundle.open(out)


def fit_paper_detectors(
    network: CVAE, split: Split, cache: Cache, settings: TrainSettings, folder: Path
) -> dict[str, dict[str, Any]]:
    """Write their files into `folder`, and return their settings."""
    return {
        "cvae": fit_cvae_detector(network, split, cache, settings, folder).model_dump(),
        "erosion": settings.erosion.model_dump(),
        "pectoral": settings.pectoral.model_dump(),
    }


def divide(
    entries: Sequence[Entry], settings: TrainSettings, verdicts: Verdicts
) -> tuple[Split, Lessons]:
    """Confirmed outliers are in no part of the split. No patient both teaches and calibrates."""
    confirmed = distinct([entry for entry in entries if entry.digest in verdicts.outliers])
    useful = confirmed if settings.method == "full" else []
    wanted = choose_lessons(useful, verdicts)
    teaching = {entry.patient for entry in chain(*wanted.values())}
    split = split_by_patient(verdicts.ordinary(entries), settings, teaching)
    say(
        f"Split by patient: {len(split.training)} images to train on, "
        f"{len(split.validation)} to validate and {len(split.calibration)} to calibrate."
    )
    apart = teaching.intersection(entry.patient for entry in split.calibration)
    free = (entry for entry in chain(*wanted.values()) if entry.patient not in apart)
    lessons = choose_lessons(free, verdicts)
    if confirmed:
        taught = ", ".join(f"{len(outliers)} {name}" for name, outliers in lessons.items())
        say(f"Left out {len(confirmed)} confirmed outliers. Hints learn from: {taught or 'none'}.")
    return split, lessons


def _without_devices(split: Split, faulty: set[str], verdicts: Verdicts) -> Split:
    """Their images stay among the calibration ones, where each such device is marked."""
    sound = [
        entry
        for entry in split.training
        if (entry.header.device or UNNAMED) not in faulty or entry.digest in verdicts.inliers
    ]
    if not faulty or len(sound) < LEAST_IMAGES / 2:
        return split
    say(f"Not learning from {len(split.training) - len(sound)} images of faulty devices.")
    return replace(split, training=sound)


def _describe_review(
    entries: Sequence[Entry], verdicts: Verdicts, lessons: Lessons
) -> dict[str, Any]:
    return {
        "outliers": len({e.digest for e in entries if e.digest in verdicts.outliers}),
        "inliers": len({e.digest for e in entries if e.digest in verdicts.inliers}),
        "taught": {category: len(outliers) for category, outliers in lessons.items()},
    }
