"""The starter's calibration, which must hold for sources that it has never seen."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from mammoqc.calibration.fitting import Sample, fit_calibration
from mammoqc.calibration.scale import Scale
from mammoqc.calibration.scoring import Calibration
from mammoqc.cpus import usable_cpus
from mammoqc.imaging.preprocessing import Case, prepare
from mammoqc.inference.batching import map_ahead
from mammoqc.simulation import simulate
from mammoqc_training.settings import TrainSettings
from mammoqc_training.starter.open_images import DIGITAL, OpenImage

LOOKS = 11  # each image counts as it is, and in this many other looks
# A source that the networks never saw is taken to have this many times the false flags.
NEW_SOURCE_FACTOR = 2


def calibration_cases(images: Sequence[OpenImage]) -> Iterator[tuple[Case, str]]:
    """Only digital images, with their patients. Films are smoother, and so seem less novel."""

    def looks(numbered: tuple[int, OpenImage]) -> list[tuple[Case, str]]:
        number, image = numbered
        random, patient = np.random.default_rng(number), str(image.file.patient)
        others = [prepare(simulate(image.case, [], random).mammogram) for _ in range(LOOKS)]
        return [(case, patient) for case in (image.case, *others)]

    digital = [image for image in images if image.file.collection == DIGITAL]
    for pairs in map_ahead(looks, enumerate(digital), usable_cpus()):
        yield from pairs


def cautious_calibration(ordinary: Sequence[Sample], settings: TrainSettings) -> Calibration:
    inliers = [replace(sample, inlier=True) for sample in ordinary]
    fitted = fit_calibration(inliers, settings.fusion, settings.flag_share)
    shrink = fitted.threshold / (fitted.threshold + np.log10(NEW_SOURCE_FACTOR))
    combined = Scale(
        raws=fitted.combined.raws,
        scores=[score * shrink for score in fitted.combined.scores],
        raw_per_decade=fitted.combined.raw_per_decade / shrink,
    )
    return fitted.model_copy(update={"combined": combined})
