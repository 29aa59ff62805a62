"""Putting faults on real mammograms, with a mask of where they are."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mammoqc.arrays import Gray
from mammoqc.artefacts import UNSURE
from mammoqc.imaging.preprocessing import Case
from mammoqc.mammogram import Mammogram
from mammoqc.result import Category
from mammoqc.simulation import devices, frame_faults, looks, paddles, radiography, unknown
from mammoqc.simulation.canvas import Canvas, Settings, soften
from mammoqc.simulation.ordinary import add_ordinary_things

# Raise this when a seed would give another picture: cached simulations record it.
VERSION = 2
LEAST_CHANGE = 0.05  # of the grey range


class Fault(NamedTuple):
    draw: Callable[[Canvas], None]
    category: Category
    frequency: float  # in training, relative to the others
    everywhere: bool = False  # it changes the whole picture, and would hide a second fault

    @property
    def of_frame(self) -> bool:
        """Such a fault has no mask: it is in where the breast lies, or in all its grey levels."""
        return self.category in ("improper_placement", "incorrect_exposure")


FAULTS = {
    fault.draw.__name__: fault
    for fault in [
        Fault(devices.silicone_implant, "implant", 2),
        Fault(devices.saline_implant, "implant", 1.5),
        Fault(devices.implant_sliver, "implant", 2.6),
        Fault(devices.pacemaker, "pacemaker", 2),
        Fault(devices.pacemaker_edge, "pacemaker", 0.8),
        Fault(devices.leads, "pacemaker", 0.7),
        Fault(devices.port, "pacemaker", 1),
        Fault(devices.loop_recorder, "loop_recorder", 2),
        Fault(devices.wire, "other", 0.8),
        Fault(unknown.unknown_pattern, "other", 2),
        Fault(devices.calcified_masses, "atypical_lesion", 2),
        Fault(devices.scattered_calcifications, "atypical_lesion", 1),
        Fault(radiography.folds, "improper_radiography", 1.2),
        Fault(radiography.skin_roll, "improper_radiography", 1.6),
        Fault(radiography.abdomen, "improper_radiography", 0.7),
        Fault(radiography.streaks, "improper_radiography", 0.6),
        Fault(radiography.body_part, "improper_radiography", 1.2),
        Fault(radiography.arm, "improper_radiography", 1.6),
        Fault(radiography.jewellery, "improper_radiography", 0.6),
        Fault(radiography.detector_bands, "improper_radiography", 1),
        Fault(radiography.blur, "improper_radiography", 0.6, everywhere=True),
        Fault(paddles.spot_paddle, "paddle", 2, everywhere=True),
        Fault(paddles.magnification_paddle, "paddle", 1.5, everywhere=True),
        Fault(paddles.small_field, "paddle", 0.6, everywhere=True),
        Fault(frame_faults.cut_off, "improper_placement", 2),
        Fault(frame_faults.off_centre, "improper_placement", 1),
        Fault(frame_faults.front_cut_off, "improper_placement", 1),
        Fault(frame_faults.barely_in_field, "improper_placement", 1),
        Fault(frame_faults.off_chest_wall, "improper_placement", 1),
        Fault(frame_faults.too_dark, "incorrect_exposure", 1.5),
        Fault(frame_faults.too_bright, "incorrect_exposure", 1.5),
        Fault(frame_faults.washed_out, "incorrect_exposure", 1),
        Fault(frame_faults.starved, "incorrect_exposure", 1),
    ]
}


@dataclass(frozen=True)
class Simulation:
    mammogram: Mammogram
    labels: Gray  # for each pixel: ORDINARY, UNSURE or the label of an artefact


def simulate(
    case: Case,
    faults: Sequence[str],
    random: np.random.Generator,
    *,
    restyle: bool = True,
    settings: Settings = "training",
    labels: Gray | None = None,
) -> Simulation:
    """Draw the named faults. `restyle` adds another vendor's look, and things that are no fault.

    `labels` mark the faults that the image really has.
    """
    canvas = Canvas(case, random, settings)
    if labels is not None:
        canvas.labels = labels.copy()
    if restyle:
        looks.change_tissue(canvas)
        add_ordinary_things(canvas)
    for name in faults:
        _draw(FAULTS[name], canvas)
    if restyle:
        looks.finish(canvas)
    return Simulation(replace(case.mammogram, pixels=canvas.pixels()), canvas.labels)


def _draw(fault: Fault, canvas: Canvas) -> None:
    """White on white shows nothing, and a label there would teach that bright muscle is a fault."""
    image, labels = np.clip(canvas.image, 0, 1), canvas.labels.copy()
    fault.draw(canvas)
    if not (fault.everywhere or fault.of_frame):
        change = soften(np.abs(np.clip(canvas.image, 0, 1) - image), 1.5)
        canvas.labels[(canvas.labels != labels) & (change < LEAST_CHANGE)] = UNSURE
