"""Many simulated scenes of the open images, made on every core and kept in memory."""

import multiprocessing
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from mammoqc.arrays import Floats, Gray, Mask
from mammoqc.cpus import usable_cpus
from mammoqc.imaging.frame_features import exposure_features
from mammoqc.imaging.preprocessing import prepare
from mammoqc.imaging.scene import Scene
from mammoqc.progress import tracked
from mammoqc.simulation import simulate
from mammoqc_training.starter.open_images import DIGITAL, OpenImage
from mammoqc_training.teaching.recipes import draw_faults, patch_labels

DIGITAL_WEIGHT = 2  # most users have digital images, and most open ones are films
GROSS_WEIGHT = 4
RESTYLED_SHARE = 0.85

_images: Sequence[OpenImage] = ()  # in each worker process


@dataclass(frozen=True)
class Examples:
    pictures: Gray  # (example, row, column)
    labels: Gray  # (example, patch)
    exposure: Floats  # (example, feature)
    oblique: Mask
    faults: list[tuple[str, ...]]  # those that were drawn


def simulate_examples(images: Sequence[OpenImage], count: int, seed: int) -> Examples:
    weights = np.array([_weight(image) for image in images], float)
    chosen = np.random.default_rng(seed).choice(len(images), count, p=weights / weights.sum())
    jobs = [(index, (seed, number)) for number, index in enumerate(chosen)]
    with multiprocessing.get_context("fork").Pool(usable_cpus(), _start, [images]) as pool:
        made = tracked(pool.imap(_example, jobs, 16), "Simulating", count)
        pictures, labels, exposure, oblique, faults = zip(*made, strict=True)
    return Examples(
        np.stack(pictures), np.stack(labels), np.stack(exposure), np.array(oblique), list(faults)
    )


def _weight(image: OpenImage) -> int:
    if image.file.gross:
        return GROSS_WEIGHT
    return DIGITAL_WEIGHT if image.file.collection == DIGITAL else 1


def _start(images: Sequence[OpenImage]) -> None:
    global _images  # a forked worker shares them, where a job's argument would be copied
    _images = images
    cv2.setNumThreads(0)


def _example(job: tuple[int, tuple[int, int]]) -> tuple[Gray, Gray, Floats, bool, tuple[str, ...]]:
    image, random = _images[job[0]], np.random.default_rng(job[1])
    faults = draw_faults(random) if image.file.ordinary else ()
    restyle = random.random() < RESTYLED_SHARE
    made = simulate(image.case, faults, random, restyle=restyle, labels=image.labels)
    case = prepare(made.mammogram)
    scene = Scene.of(case)
    labels = patch_labels(scene, made.labels)
    return scene.picture, labels, exposure_features(case), image.file.view != "CC", faults
