"""Dividing an archive by patient."""

import hashlib
import heapq
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass

from mammoqc.calibration.fitting import Sample
from mammoqc.errors import MammoqcError
from mammoqc_training.cache import Entry
from mammoqc_training.settings import TrainSettings

LEAST_IMAGES = 100
LEAST_PATIENTS = 20


class TooFewImages(MammoqcError):
    pass


@dataclass(frozen=True)
class Split:
    training: list[Entry]  # everything is fitted on these
    validation: list[Entry]  # steer the learning rate
    calibration: list[Entry]  # give the scales and the threshold


def split_by_patient(
    entries: Sequence[Entry], settings: TrainSettings, teaching: Container[str] = ()
) -> Split:
    """Deal the patients out by a seeded hash. Those in `teaching` come last, to be trained on."""
    usable = distinct(entries)
    require_enough(usable, "train on")
    patients = sorted(shuffled_patients(usable, settings.seed), key=teaching.__contains__)
    first = max(round(len(patients) * settings.calibration_share), 1)
    second = first + max(round(len(patients) * settings.validation_share), 1)

    def images_of(chosen: list[str]) -> list[Entry]:
        wanted = set(chosen)
        return [entry for entry in usable if entry.patient in wanted]

    return Split(
        training=images_of(patients[second:]),
        validation=images_of(patients[first:second]),
        calibration=images_of(patients[:first]),
    )


def without_patients(entries: Sequence[Entry], share: float) -> list[Entry]:
    """Hold out a share of patients. They are the same whatever the seed and the other patients."""

    def held_out(patient: str) -> bool:
        digest = hashlib.sha256(f"held out/{patient}".encode(errors="replace")).digest()
        return int.from_bytes(digest[:4]) < share * 2**32

    return [entry for entry in entries if not held_out(entry.patient)]


def distinct(entries: Sequence[Entry]) -> list[Entry]:
    """Without illegible images and copies."""
    by_pixels = sorted(entries, key=lambda entry: (entry.digest, entry.patient))
    return list({entry.digest: entry for entry in by_pixels if entry.legible}.values())


def require_enough(entries: Sequence[Entry] | Sequence[Sample], purpose: str) -> None:
    patients = len({entry.patient for entry in entries})
    if len(entries) < LEAST_IMAGES or patients < LEAST_PATIENTS:
        raise TooFewImages(
            f"too few images to {purpose}: found {len(entries)} distinct mammograms of "
            f"{patients} patients, and {LEAST_IMAGES} of {LEAST_PATIENTS} are needed. "
            "A useful model takes a thousand or more."
        )


def shuffled_patients(entries: Sequence[Entry], seed: int) -> list[str]:
    """An order that depends on neither the files' names nor the other patients."""
    return sorted(
        {entry.patient for entry in entries},
        key=lambda patient: hashlib.sha256(f"{seed}/{patient}".encode(errors="replace")).digest(),
    )


def at_most(entries: Iterable[Entry], count: int) -> list[Entry]:
    """A fixed sample: digests are as good as random."""
    return heapq.nsmallest(count, entries, key=lambda entry: entry.digest)
