"""What a training example is made of: which faults it gets, and the label of each patch."""

import cv2
import numpy as np

from mammoqc.arrays import Gray
from mammoqc.artefacts import ARTEFACTS, ORDINARY, UNSURE
from mammoqc.imaging.scene import GRID, PATCH, Scene, by_patch
from mammoqc.simulation import FAULTS

FRAME_FAULTS = [name for name, fault in FAULTS.items() if fault.of_frame]
PATCH_FAULTS = [name for name in FAULTS if name not in FRAME_FAULTS]
# How many faults, and of which sort. The patch classifier meets faults of the frame as ordinary,
# so that it leaves naming them to their own detectors.
RECIPES = [(PATCH_FAULTS, 0), (PATCH_FAULTS, 1), (PATCH_FAULTS, 2), (FRAME_FAULTS, 1)]
RECIPE_SHARES = [0.22, 0.43, 0.27, 0.08]
LEAST_COVER = 0.12  # of a patch, for it to carry an artefact's label


def draw_faults(random: np.random.Generator) -> tuple[str, ...]:
    names, count = RECIPES[random.choice(len(RECIPES), p=RECIPE_SHARES)]
    weights = np.array([FAULTS[name].frequency for name in names])
    first, second = (names[i] for i in random.choice(len(names), 2, False, weights / weights.sum()))
    alone = FAULTS[first].everywhere or FAULTS[second].everywhere
    return (first, second)[: min(count, 1) if alone else count]


def patch_labels(scene: Scene, frame_labels: Gray) -> Gray:
    """Each patch's label. Empty ones, and those that graze or adjoin an artefact, are unsure."""
    pixels = by_patch(scene.labels(frame_labels))
    cover = np.stack([(pixels == label).sum(1) for label in range(1, len(ARTEFACTS) + 1)], 1)
    touched = (pixels != ORDINARY).any(1).reshape(GRID).astype(np.uint8)
    near = cv2.dilate(touched, np.ones((3, 3), np.uint8)).ravel() > 0
    labels = np.where(near, UNSURE, ORDINARY)
    labels = np.where(cover.max(1) >= LEAST_COVER * PATCH**2, 1 + cover.argmax(1), labels)
    return np.where(scene.occupied(), labels, UNSURE).astype(np.uint8)
