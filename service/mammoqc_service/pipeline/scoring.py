"""From decoded mammograms to what is stored of them."""

import hashlib
import time
from collections.abc import Sequence

import cv2
import numpy as np

from mammoqc.arrays import Gray
from mammoqc.errors import MammoqcError
from mammoqc.mammogram import WORKING_SIZE, Header, Mammogram, Pose, Unjudged
from mammoqc.model import Assessment, Model
from mammoqc.result import Result
from mammoqc_service.pipeline.recording import ScoredImage
from mammoqc_service.room.hanging import turn_to_hang
from mammoqc_service.runtime import logs
from mammoqc_service.store.results import Pictures


class ModelBroken(MammoqcError):
    """The model fails on every image, as after a CUDA error. No image caused it."""


def score(model: Model, mammograms: Sequence[Mammogram]) -> list[ScoredImage]:
    """If the model raises on one image, the others are still scored."""
    started = time.monotonic()
    try:
        assessments = model.assess(mammograms)
    except Exception as error:
        if len(mammograms) > 1:
            return [scored for one in mammograms for scored in score(model, [one])]
        logs.failure("model_failed", error)
        self_test(model)
        reason = f"The model could not score this image ({type(error).__name__})."
        failure = Unjudged("failed", "model_error", reason, mammograms[0].header)
        return [ScoredImage(Result.unjudged(failure, model.id))]
    seconds = (time.monotonic() - started) / len(mammograms)
    return [_with_pictures(*pair, seconds) for pair in zip(mammograms, assessments, strict=True)]


def self_test(model: Model) -> None:
    rows, columns = WORKING_SIZE, WORKING_SIZE * 4 // 5
    y, x = np.ogrid[-1 : 1 : rows * 1j, 0 : 1 : columns * 1j]
    dome = (200 * np.clip(1 - 2 * (x**2 + y**2), 0, 1) ** 0.3).astype(np.uint8)
    try:
        model.assess([Mammogram(Header(), dome, 0.42, Pose(rows, columns))])
    except Exception as error:
        raise ModelBroken(f"the model fails on a test image: {error!r}") from error


def _with_pictures(mammogram: Mammogram, assessment: Assessment, seconds: float) -> ScoredImage:
    if assessment.result.status != "scored":
        return ScoredImage(assessment.result)
    pose = mammogram.pose
    stored = pose.undo(mammogram.pixels)  # so that a turned or resized image gets another digest
    digest = hashlib.sha256(f"{pose.rows}x{pose.columns}".encode() + stored.tobytes())
    rebuilt = assessment.reconstruction
    pictures = Pictures(
        pose.rows,
        pose.columns,
        preview=_encode(".jpg", stored, cv2.IMWRITE_JPEG_QUALITY, 90),
        heat=_encode(".png", assessment.heat),
        reconstruction=None
        if rebuilt is None
        else _encode(".jpg", rebuilt, cv2.IMWRITE_JPEG_QUALITY, 80),
        turn=turn_to_hang(mammogram, assessment.result),
        nipple_line=assessment.nipple_line,
    )
    return ScoredImage(
        assessment.result,
        features=assessment.features.astype("<f4").tobytes(),
        levels=None if assessment.levels is None else assessment.levels.astype("<f4").tobytes(),
        pictures=pictures,
        decoded_digest=digest.hexdigest(),
        seconds={"score": seconds},
    )


def _encode(extension: str, image: Gray, *options: int) -> bytes:
    return cv2.imencode(extension, image, options)[1].tobytes()
