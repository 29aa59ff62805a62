"""A picture of a result: the image as it is stored, with the heat map and the hints' boxes."""

import cv2
import numpy as np

from mammoqc.arrays import Gray
from mammoqc.imaging.preprocessing import resize
from mammoqc.mammogram import Mammogram
from mammoqc.model import Assessment

HEAT_COLOUR = (0, 70, 255)  # blue, green, red
INK = (80, 220, 255)
MOST_TINT = 0.45  # the tissue must stay visible


def overlay_png(mammogram: Mammogram, assessment: Assessment) -> bytes:
    result, pose = assessment.result, mammogram.pose
    grey = pose.undo(mammogram.pixels)
    tint = resize(assessment.heat, grey.shape)[..., None] * (MOST_TINT / 255)
    picture = (grey[..., None] * (1 - tint) + np.array(HEAT_COLOUR) * tint).astype(np.uint8)

    scale = np.array([grey.shape[1] / pose.columns, grey.shape[0] / pose.rows] * 2)
    for hint in result.hints:
        if hint.box:
            x, y, width, height = np.round(hint.box * scale).astype(int).tolist()
            cv2.rectangle(picture, (x, y, width, height), INK, 1)
            _write(picture, f"{hint.category} {hint.confidence:.2f}", x + 2, max(y - 6, 16))
    verdict = f"{result.outcome}, score {result.score:.1f}. Not for diagnosis."
    _write(picture, verdict, 6, len(picture) - 8)
    return cv2.imencode(".png", picture)[1].tobytes()


def _write(picture: Gray, text: str, x: int, y: int) -> None:
    font, size = cv2.FONT_HERSHEY_SIMPLEX, 0.5
    (width, height), _ = cv2.getTextSize(text, font, size, 1)
    x = max(min(x, picture.shape[1] - width - 2), 0)
    cv2.rectangle(picture, (x - 2, y - height - 1, width + 4, height + 6), (0, 0, 0), cv2.FILLED)
    cv2.putText(picture, text, (x, y), font, size, INK, 1, cv2.LINE_AA)
