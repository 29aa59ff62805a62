"""Copying the starter model's networks into a bundle, and adding what an archive teaches."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mammoqc.bundle import read_manifest
from mammoqc.cpus import usable_cpus
from mammoqc.detectors.cascade import (
    SITE_BANK_FILE,
    SITE_HEAD_FILE,
    Cascade,
    CascadeSettings,
    Estimate,
    SiteSettings,
    raw_values,
)
from mammoqc.inference import backbone
from mammoqc.inference.batching import map_ahead
from mammoqc.inference.patch_networks import (
    BANK_FILE,
    HEAD_FILE,
    SMALL_NETWORK_FILE,
    PatchNetworks,
)
from mammoqc.inference.runtime import Runtime
from mammoqc.progress import say
from mammoqc.starter import PACKAGED
from mammoqc_export.network import export_network
from mammoqc_training.cache import Cache, Entry
from mammoqc_training.settings import TeachingSettings
from mammoqc_training.split import Split, at_most
from mammoqc_training.teaching.artefact_training import train_head
from mammoqc_training.teaching.bank import fit_bank
from mammoqc_training.teaching.doubts import fit_doubts
from mammoqc_training.teaching.examples import Example, ExampleMaker
from mammoqc_training.teaching.known_looks import fit_known_looks
from mammoqc_training.teaching.reviewed import Lessons, marked, repeated, with_dismissed
from mammoqc_training.teaching.suspects import find_suspects
from mammoqc_training.verdicts import Verdicts

PARITY_IMAGES = 4
MOST_HELD_OUT = 2000  # images that set the doubts and the edge of the known looks
OFFSET_IMAGES = 100


def fit_taught_detectors(
    split: Split,
    cache: Cache,
    settings: TeachingSettings,
    seed: int,
    folder: Path,
    verdicts: Verdicts,
    lessons: Lessons,
) -> dict[str, dict[str, Any]]:
    """Write the detectors' files and return their settings. Only training patients teach."""
    detectors = _copy_general_detectors(folder, exposure=settings.whole_frames)
    maker = ExampleMaker(cache, folder, seed)
    entries = with_dismissed(split.training, verdicts, settings.images)
    examples = _examples(entries, maker, settings, verdicts, lessons)

    sample = np.stack([e.load("patches") for e in examples[-PARITY_IMAGES:]]).astype(np.float32)
    head = train_head(examples, settings.epochs, seed)
    export_network(head, sample, ["logits"], folder / SITE_HEAD_FILE)
    ordinary = [e for e in examples if not (e.simulated or e.marks)]
    fit_bank(ordinary, settings.bank, seed).export(folder / SITE_BANK_FILE, sample)

    held_out = at_most(split.validation + split.calibration, MOST_HELD_OUT)
    calibrated = {entry.header.device for entry in split.calibration}
    devices = sorted({d for e in ordinary if (d := e.source.header.device) and d in calibrated})
    general = CascadeSettings.model_validate(detectors["cascade"])
    cascade = _fit_cascade(general, ordinary, held_out, devices, cache, seed, folder)
    return detectors | {"cascade": cascade.model_dump()}


def _copy_general_detectors(folder: Path, *, exposure: bool) -> dict[str, dict[str, Any]]:
    graphs = {
        "cascade": [SMALL_NETWORK_FILE, backbone.GRAPH_FILE, HEAD_FILE, BANK_FILE],
        "exposure": ["exposure.onnx"],
    }
    names = ["cascade", "exposure"] if exposure else ["cascade"]
    for file in (file for name in names for file in graphs[name]):
        shutil.copyfile(PACKAGED / file, folder / file)
    backbone.copy_weights(folder)
    return {name: read_manifest(PACKAGED).detectors[name] for name in names}


def _examples(
    entries: Sequence[Entry],
    maker: ExampleMaker,
    settings: TeachingSettings,
    verdicts: Verdicts,
    lessons: Lessons,
) -> list[Example]:
    real = maker.real(entries)
    suspects = find_suspects(real, settings.suspect_share)
    # What was confirmed in one view, an implant above all, is likely in the patient's others.
    affected = {entry.patient for outliers in lessons.values() for entry in outliers}
    related = {entry.digest for entry in entries if entry.patient in affected}
    if len(related) < len(entries) / 2:  # or little would be left to learn from
        suspects |= related
    dismissed = verdicts.dismissed | (suspects & verdicts.inliers)
    suspects -= verdicts.inliers
    say(f"Keeping {len(suspects)} suspect images out of what is learned as ordinary.")

    sound = [entry for entry in entries if entry.digest not in suspects]
    examples = [
        e for e in real if e.source.digest not in suspects and e.source.digest not in dismissed
    ]
    examples += maker.with_artefacts(sound, settings.simulations, settings.leave_out)
    examples += repeated([e for e in real if e.source.digest in dismissed], len(examples))
    confirmed = [
        marked(e, name) for name, outliers in lessons.items() for e in maker.real(outliers)
    ]
    return examples + repeated(confirmed, len(examples))


def _fit_cascade(
    general: CascadeSettings,
    ordinary: Sequence[Example],
    held_out: Sequence[Entry],
    devices: list[str],
    cache: Cache,
    seed: int,
    folder: Path,
) -> CascadeSettings:
    runtime = Runtime(threads=1, backbone="always")
    networks = PatchNetworks(folder, runtime)

    def estimate(entry: Entry) -> tuple[dict[str, float], np.ndarray]:
        (found,) = Estimate.of([cache.case(entry)], networks)
        return raw_values(found.values, found.scene.occupied()), found.looks

    estimated, looks = zip(*map_ahead(estimate, held_out, usable_cpus()), strict=True)
    known = fit_known_looks(np.stack([e.load("looks") for e in ordinary]), np.stack(looks), seed)
    doubts = fit_doubts(estimated)

    def with_offsets(offsets: dict[str, float]) -> CascadeSettings:
        site = SiteSettings(looks=known, devices=devices, offsets=offsets)
        return general.model_copy(update={"doubts": doubts, "site": site})

    full = Cascade(with_offsets(dict.fromkeys(doubts, 0)).model_dump(), folder, runtime)
    refined = map_ahead(
        lambda entry: full.measure([cache.case(entry)])[0], held_out[:OFFSET_IMAGES], usable_cpus()
    )
    gaps = [
        [(second[name].raw or 0) - first[name] for name in doubts]
        for first, second in zip(estimated, refined, strict=False)
        if first
    ]
    return with_offsets(dict(zip(doubts, np.median(gaps, axis=0).tolist(), strict=True)))
