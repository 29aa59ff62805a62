"""Making screening frames of CDD-CESM, whose diagnostic views are cropped close to the breast."""

from dataclasses import replace

import cv2
import numpy as np

from mammoqc.arrays import Gray
from mammoqc.imaging.preprocessing import Case, Window, bounds_or_all, resize
from mammoqc.mammogram import USUAL_DETECTOR_MM, WORKING_SIZE, Mammogram, Pose
from mammoqc.simulation.canvas import Canvas, soften

FRAME = (WORKING_SIZE, WORKING_SIZE * 4 // 5)


def on_a_detector(case: Case, labels: Gray, random: np.random.Generator) -> tuple[Mammogram, Gray]:
    """Give the breast, and its labels, a lifelike size on a whole frame."""
    header, crop = case.mammogram.header, Window(*bounds_or_all(case.breast))
    oblique = header.view == "MLO"
    scale = min(
        random.uniform(0.75 if oblique else 0.55, 0.98) * FRAME[0] / crop.height,
        0.9 * FRAME[1] / crop.width,
    )
    height, width = round(crop.height * scale), round(crop.width * scale)
    frame = Window(0, 0 if oblique else (height - FRAME[0]) // 2, FRAME[1], FRAME[0])
    pixels = frame.cut(resize(crop.cut(case.mammogram.pixels), (height, width)))
    labels = cv2.resize(crop.cut(labels), (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
    mammogram = Mammogram(header, pixels, USUAL_DETECTOR_MM / WORKING_SIZE, Pose(*FRAME))
    return mammogram, frame.cut(labels)


def with_muscle(case: Case, random: np.random.Generator) -> Mammogram:
    """These diagnostic views show little muscle, and the broad one of screening would be news."""
    c = Canvas(case, random, "training")
    left, top, width, height = c.box
    half = c.uniform(0.4, 0.85) * width, c.uniform(0.3, 0.65) * height
    radius = c.radius((left, top), half, 0, c.uniform(0.9, 1.6)) + 0.02 * c.clouds(40)
    muscle = soften((radius < 1).astype(np.float32), c.uniform(1, 4)) * c.breast
    thickness = c.uniform(0.3, 0.6) + c.uniform(0, 0.5) * (1 - radius)
    c.cover(muscle * thickness, c.white + c.grain() * c.uniform(0.5, 2))
    return replace(case.mammogram, pixels=c.pixels())
