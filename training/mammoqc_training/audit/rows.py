"""What is kept of one file: its row of the table, its embedding and sketch, and a small picture."""

import hashlib
import json
import os
from collections.abc import Collection
from typing import Any, NamedTuple

import cv2
import numpy as np
import pyarrow as pa

from mammoqc.acquisition import Acquisition
from mammoqc.checks.registry import IMAGE_CHECKS
from mammoqc.imaging.levels import LEVELS
from mammoqc.imaging.preprocessing import resize
from mammoqc.mammogram import Header, Mammogram, Unjudged
from mammoqc.model import Assessment
from mammoqc.overlay import INK
from mammoqc.reading.refusal import Refusal
from mammoqc.result import Landmarks, Result
from mammoqc_training.audit.copies import sketch

PICTURE_SIDE, FLAGGED_PICTURE_SIDE = 192, 400
_TRANSIENT = ("unreadable_file", "decoder_crashed", "decoder_timeout", "model_error")
_TEXT, _NUMBER, _TRUTH = pa.string(), pa.float64(), pa.bool_()
_OF_RESULT = {
    **dict.fromkeys(["outcome", "status", "reason_code", "reason"], _TEXT),
    "score": _NUMBER,
    "threshold": _NUMBER,
    "flagged": _TRUTH,
    "grade": _TEXT,
    **dict.fromkeys(["sop_instance_uid", "study_instance_uid", "site", "device"], _TEXT),
    **dict.fromkeys(["laterality", "view", "variant", "pixel_digest", "model"], _TEXT),
    "implant_declared": _TRUTH,
}
_OF_ACQUISITION = {
    name: _NUMBER if field.annotation == float | None else _TEXT
    for name, field in Acquisition.model_fields.items()
    if name != "operator"
}
_POINTS = ("nipple", "pectoral_lower", "pectoral_upper", "fold")
LEVEL_COLUMNS = [f"level_{name}" for name in LEVELS]
COLUMNS = {
    **_OF_RESULT,
    **dict.fromkeys(["category", "hints", "expected_hints", "warnings"], _TEXT),
    **dict.fromkeys(["patient_key", "patient_from", "series_instance_uid"], _TEXT),
    **{f"header_{name}": kind for name, kind in _OF_ACQUISITION.items()},
    "height": pa.int64(),
    "width": pa.int64(),
    **dict.fromkeys(IMAGE_CHECKS, _TRUTH),
    **{f"{point}_{axis}": _NUMBER for point in _POINTS for axis in "xy"},
    **dict.fromkeys(LEVEL_COLUMNS, _NUMBER),
}


class Scored(NamedTuple):
    row: bytes  # a JSON object, without the columns that are null
    numbers: Collection[str] = ()  # its columns of measurements and detectors, which vary
    try_again: bool = False  # in the next run, even if the file has not changed
    sketch: bytes | None = None
    features: bytes | None = None
    picture: bytes | None = None


def of_scored(mammogram: Mammogram, assessment: Assessment) -> Scored:
    result, pose = assessment.result, mammogram.pose
    row = _row(result, mammogram.header) | {"height": pose.rows, "width": pose.columns}
    if result.status != "scored":
        return Scored(_encode(row))
    if assessment.levels is not None:
        row |= zip(LEVEL_COLUMNS, assessment.levels.astype(float).round(3), strict=True)
    detectors = {f"detector_{name}": found.score for name, found in result.detectors.items()}
    numbers = result.measurements | detectors
    return Scored(
        _encode(row | numbers),
        numbers.keys(),
        sketch=sketch(mammogram) if result.pixel_digest else None,
        features=assessment.features.astype("<f4").tobytes(),
        picture=_picture(mammogram, result),
    )


def of_unjudged(file: Unjudged) -> Scored:
    row = _row(Result.unjudged(file, None), file.header)
    return Scored(_encode(row), try_again=file.reason_code in _TRANSIENT)


def refused_row(refusal: Refusal) -> bytes:
    return of_unjudged(refusal.unjudged(Header())).row


def patient_key(patient: str) -> str:
    return hashlib.sha256(patient.encode(errors="backslashreplace")).hexdigest()[:16]


def valid_text(name: str | bytes) -> str:
    """A file's name can hold bytes that are no text."""
    return os.fsencode(name).decode(errors="backslashreplace")


def _row(result: Result, header: Header) -> dict[str, Any]:
    # As in training, a study stands in for a patient who is not named.
    patient = header.patient_id or header.study_instance_uid
    taken = result.acquisition.model_dump(mode="json") if result.acquisition else {}
    landmarks = result.landmarks or Landmarks()
    muscle = landmarks.pectoral_line or (None, None)
    points = zip(_POINTS, (landmarks.nipple, *muscle, landmarks.inframammary_fold), strict=True)
    return {
        **{name: getattr(result, name) for name in _OF_RESULT},
        "category": result.hints[0].category if result.hints else None,
        "hints": " ".join(hint.category for hint in result.hints),
        "expected_hints": " ".join(hint.category for hint in result.hints if hint.expected),
        "warnings": "; ".join(result.warnings),
        "patient_key": patient and patient_key(patient),
        "patient_from": patient and ("header" if header.patient_id else "study"),
        "series_instance_uid": header.series_instance_uid,
        **{f"header_{name}": taken.get(name) for name in _OF_ACQUISITION},
        **{name: check.met for name, check in result.checks.items()},
        **{f"{name}_{'xy'[i]}": point[i] for name, point in points if point for i in (0, 1)},
    }


def _encode(row: dict[str, Any]) -> bytes:
    known = {name: value for name, value in row.items() if value not in (None, "")}
    return json.dumps(known, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


def _picture(mammogram: Mammogram, result: Result) -> bytes:
    """With the first hint's box. It lies as stored, so that a mirrored copy looks mirrored."""
    frame = mammogram.pose.undo(mammogram.pixels)
    scale = (FLAGGED_PICTURE_SIDE if result.flagged else PICTURE_SIDE) / max(frame.shape)
    picture = resize(frame, [round(scale * length) for length in frame.shape])
    if result.hints and (box := result.hints[0].box):
        picture = cv2.cvtColor(picture, cv2.COLOR_GRAY2BGR)
        shrink = np.divide(picture.shape[1::-1], (mammogram.pose.columns, mammogram.pose.rows))
        place = np.multiply(box, np.tile(shrink, 2)).round().astype(int)
        cv2.rectangle(picture, place.tolist(), INK, 1)
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 70])[1].tobytes()
