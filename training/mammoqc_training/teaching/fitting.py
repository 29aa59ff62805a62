"""Fitting the patch and exposure detectors into a bundle's folder."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mammoqc.artefacts import ARTEFACTS
from mammoqc.detectors.frame import Exposure
from mammoqc.detectors.patches import BANK_FILE, HEAD_FILE, PatchSettings
from mammoqc.progress import say
from mammoqc_export.backbone import export_backbone
from mammoqc_export.bank import export_bank
from mammoqc_export.network import export_network
from mammoqc_export.parity import check
from mammoqc_training.cache import Cache, Entry
from mammoqc_training.settings import TeachingSettings
from mammoqc_training.teaching.artefact_training import train_head
from mammoqc_training.teaching.bank import fit_bank
from mammoqc_training.teaching.examples import Example, ExampleMaker
from mammoqc_training.teaching.exposure_training import fit_exposure
from mammoqc_training.teaching.head import MEMBERS
from mammoqc_training.teaching.reviewed import (
    PATCH_CATEGORIES,
    Lessons,
    marked,
    repeated,
    with_dismissed,
)
from mammoqc_training.teaching.suspects import find_suspects
from mammoqc_training.verdicts import Verdicts

HARD_NEGATIVES = 0.5
PARITY_IMAGES = 4


def fit_taught_detectors(
    training: Sequence[Entry],
    cache: Cache,
    settings: TeachingSettings,
    seed: int,
    folder: Path,
    verdicts: Verdicts,
    lessons: Lessons,
) -> dict[str, dict[str, Any]]:
    """Write the detectors' files and return their settings. Faults are laid on `training` alone."""
    export_backbone(folder)
    maker = ExampleMaker(cache, folder, seed)
    entries = with_dismissed(training, verdicts, settings.images)
    real = maker.real(entries)
    simulated = maker.with_artefacts(entries, settings.simulations, settings.leave_out)

    suspects, rough = find_suspects(real, simulated, settings.suspect_share, seed)
    # What was confirmed in one view, an implant above all, is likely in the patient's others.
    affected = {entry.patient for outliers in lessons.values() for entry in outliers}
    related = {entry.digest for entry in entries if entry.patient in affected}
    if len(related) < len(entries) / 2:  # or little would be left to learn from
        suspects |= related
    dismissed = verdicts.dismissed | (suspects & verdicts.inliers)
    suspects -= verdicts.inliers
    say(f"Keeping {len(suspects)} suspect images out of what is learned as ordinary.")

    def unsuspected(examples: list[Example]) -> list[Example]:
        return [example for example in examples if example.source.digest not in suspects]

    examples = unsuspected([e for e in real if e.source.digest not in dismissed] + simulated)
    examples += repeated([e for e in real if e.source.digest in dismissed], len(examples))
    confirmed = {category: maker.real(outliers) for category, outliers in lessons.items()}
    artefacts = [
        marked(example, category, rough)
        for category in sorted(confirmed.keys() & PATCH_CATEGORIES)
        for example in confirmed[category]
    ]
    taught = examples + repeated(artefacts, len(examples))
    detectors = {"patches": _fit_patches(taught, settings, seed, folder).model_dump()}
    if settings.whole_frames:
        examples += unsuspected(maker.with_exposure_faults(entries, settings.simulations // 4))
        faulty = repeated(confirmed.get(Exposure.category, []), len(examples))
        detectors[Exposure.name] = fit_exposure(examples, faulty, seed, folder).model_dump()
    return detectors


def _fit_patches(
    examples: Sequence[Example], settings: TeachingSettings, seed: int, folder: Path
) -> PatchSettings:
    sample = np.stack([e.load("patches") for e in examples[-PARITY_IMAGES:]]).astype(np.float32)
    head = train_head(
        examples, settings.epochs, seed, members=MEMBERS, hard_negatives=HARD_NEGATIVES
    )
    export_network(head, sample, ["logits"], folder / HEAD_FILE)

    bank = fit_bank([e for e in examples if not (e.faults or e.marks)], settings.bank, seed)
    export_bank(bank.mean, bank.projection, bank.patches, folder / BANK_FILE)
    expected = {"distances": bank.distances(sample), "summary": bank.embed(sample).mean(1)}
    check(folder / BANK_FILE, sample, expected, "NumPy")
    return PatchSettings(artefacts=list(ARTEFACTS))
