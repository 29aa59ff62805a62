"""Reviewed images as examples: confirmed outliers of a fault, dismissed flags of none.

A verdict says what is wrong with an image, but not where. The general networks say where.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from mammoqc.arrays import Floats, Gray, Mask
from mammoqc.artefacts import ARTEFACTS, ORDINARY, UNSURE
from mammoqc.detectors.logits import log_odds, softmax
from mammoqc.detectors.patch_findings import TOP_PATCHES
from mammoqc_training.cache import Entry
from mammoqc_training.split import at_most
from mammoqc_training.teaching.examples import Example
from mammoqc_training.verdicts import Verdicts

Lessons = dict[str, list[Entry]]  # confirmed outliers, by category

# "other" has no look in common, so it teaches nothing.
PATCH_CATEGORIES = {artefact.category for artefact in ARTEFACTS.values()} - {"other"}
MOST_OF_A_CATEGORY = 200
# A few reviewed images would be lost among thousands of simulations, so they come round again.
MOST_REPEATS = 6
MOST_WEIGHT = 0.1  # what repeats may bring them to, as a share of the other examples
GUESSED_PATCHES = 6  # of a fault that the general classifier does not see
CLEAR = 0.1  # a patch of an outlier is ordinary only if a fault there is less likely than this


def choose_lessons(entries: Iterable[Entry], verdicts: Verdicts) -> Lessons:
    confirmed = defaultdict(list)
    for entry in entries:
        if (category := verdicts.outliers.get(entry.digest)) in PATCH_CATEGORIES:
            confirmed[str(category)].append(entry)
    return {name: at_most(confirmed[name], MOST_OF_A_CATEGORY) for name in sorted(confirmed)}


def with_dismissed(training: Sequence[Entry], verdicts: Verdicts, count: int) -> list[Entry]:
    """A sample of the archive, up to a third of which is kept for dismissed flags."""
    first = at_most([entry for entry in training if entry.digest in verdicts.dismissed], count // 3)
    taken = {entry.digest for entry in first}
    rest = at_most((entry for entry in training if entry.digest not in taken), count - len(first))
    return at_most(first + rest, count)


def repeated(reviewed: list[Example], others: int) -> list[Example]:
    return reviewed * int(np.clip(MOST_WEIGHT * others / max(len(reviewed), 1), 1, MOST_REPEATS))


def marked(example: Example, category: str) -> Example:
    """The example of a confirmed outlier, with a label for each patch."""
    occupied = example.load("labels") == ORDINARY
    labels = mark_patches(category, example.load("logits"), example.load("distances"), occupied)
    return replace(example, marks=labels.tobytes())


def mark_patches(category: str, logits: Floats, distances: Floats, occupied: Mask) -> Gray:
    """The fault lies where the classifier sees this category, or else where it sees another, or
    else where the image is strangest. Patches that could be part of it are left unsure."""
    labels = np.full(len(occupied), UNSURE, np.uint8)
    if not occupied.any():
        return labels
    classes = [i for i, known in enumerate(ARTEFACTS.values(), 1) if known.category == category]
    chances = softmax(logits)
    this, any_fault = chances[:, classes].sum(1), 1 - chances[:, ORDINARY]
    for likely in (this, any_fault):
        if len(chosen := np.flatnonzero(occupied & (likely > 0.5))) >= TOP_PATCHES:
            break
    else:
        strange = _standard(log_odds(logits)[occupied]) + _standard(distances[occupied])
        chosen = np.flatnonzero(occupied)[np.argsort(strange)[-GUESSED_PATCHES:]]

    usual = distances <= np.median(distances[occupied])
    labels[occupied & usual & (any_fault < CLEAR)] = ORDINARY
    labels[chosen] = classes[chances[chosen][:, classes].sum(0).argmax()]
    return labels


def _standard(values: Floats) -> Floats:
    return np.asarray((values - values.mean()) / (values.std() + 1e-6))
