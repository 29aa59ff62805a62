"""A picture of a result: the image as it is stored, with its heat map, boxes and landmarks."""

from collections.abc import Sequence
from functools import partial

import cv2
import numpy as np

from mammoqc.arrays import Floats, Gray
from mammoqc.imaging.preprocessing import resize
from mammoqc.mammogram import Mammogram, Point
from mammoqc.model import Assessment

HEAT_COLOUR = (0, 70, 255)  # blue, green, red
INK = (80, 220, 255)
LANDMARK_INK = (255, 220, 90)
MARK_INK = (90, 255, 90)
MOST_TINT = 0.45  # the tissue must stay visible
LINE_HEIGHT = 19


def overlay_png(mammogram: Mammogram, assessment: Assessment, marks: Sequence[Point] = ()) -> bytes:
    """`marks` are further points to show, in the stored image's pixels."""
    result, pose = assessment.result, mammogram.pose
    grey = pose.undo(mammogram.pixels)
    tint = resize(assessment.heat, grey.shape)[..., None] * (MOST_TINT / 255)
    picture = (grey[..., None] * (1 - tint) + np.array(HEAT_COLOUR) * tint).astype(np.uint8)

    scale = np.array([grey.shape[1] / pose.columns, grey.shape[0] / pose.rows])
    _draw_landmarks(picture, assessment, scale)
    for mark in marks:
        cv2.drawMarker(picture, _place(mark, scale), MARK_INK, cv2.MARKER_TILTED_CROSS, 9)
    for hint in result.hints:
        if hint.box:
            x, y, width, height = np.round(hint.box * np.tile(scale, 2)).astype(int).tolist()
            cv2.rectangle(picture, (x, y, width, height), INK, 1)
            _write(picture, f"{hint.category} {hint.confidence:.2f}", x + 2, max(y - 6, 16))
    graded = f", {result.grade}" if result.grade else ""
    unmet = [f"unmet: {name}" for name, check in result.checks.items() if check.met is False]
    lines = [f"{result.outcome}, score {result.score:.1f}{graded}", *unmet, "Not for diagnosis."]
    return cv2.imencode(".png", _with_caption(picture, lines))[1].tobytes()


def _draw_landmarks(picture: Gray, assessment: Assessment, scale: Floats) -> None:
    landmarks, values = assessment.result.landmarks, assessment.result.measurements
    if landmarks is None:
        return
    place = partial(_place, scale=scale)
    lines = (
        (landmarks.pectoral_line, values.get("pectoral_angle_deg"), "{:.0f} deg", 0.8),
        (assessment.nipple_line, values.get("pnl_mm"), "PNL {:.0f} mm", 0.65),
    )
    for ends, value, label, along in lines:
        if ends:
            cv2.line(picture, place(ends[0]), place(ends[1]), LANDMARK_INK, 1, cv2.LINE_AA)
            if value is not None:
                x, y = place(np.average(ends, axis=0, weights=(1 - along, along)))
                _write(picture, label.format(value), x + 6, y - 8, LANDMARK_INK)
    if landmarks.nipple:
        cv2.circle(picture, place(landmarks.nipple), 7, LANDMARK_INK, 1, cv2.LINE_AA)
    if fold := landmarks.inframammary_fold:
        cv2.drawMarker(picture, place(fold), LANDMARK_INK, cv2.MARKER_TRIANGLE_UP, 12)


def _place(point: Point | Floats, scale: Floats) -> tuple[int, int]:
    x, y = np.round(np.add(point, 0.5) * scale - 0.5).astype(int).tolist()
    return x, y


def _with_caption(picture: Gray, lines: Sequence[str]) -> Gray:
    """The text goes below the picture, where it hides no landmark."""
    caption = np.zeros((LINE_HEIGHT * len(lines) + 6, *picture.shape[1:]), np.uint8)
    for number, line in enumerate(lines, 1):
        _write(caption, line, 6, LINE_HEIGHT * number)
    return np.vstack([picture, caption])


def _write(picture: Gray, text: str, x: int, y: int, ink: Sequence[int] = INK) -> None:
    font, size = cv2.FONT_HERSHEY_SIMPLEX, 0.5
    (width, height), _ = cv2.getTextSize(text, font, size, 1)
    x = max(min(x, picture.shape[1] - width - 2), 0)
    cv2.rectangle(picture, (x - 2, y - height - 1, width + 4, height + 6), (0, 0, 0), cv2.FILLED)
    cv2.putText(picture, text, (x, y), font, size, ink, 1, cv2.LINE_AA)
