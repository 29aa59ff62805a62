"""What an item of the outbox is made from. It is fixed once, so every attempt sends the same.

These are stored. A field that is added needs a default.
"""

import json
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict

from mammoqc.advice.base import Advice, Resolution
from mammoqc.mammogram import Point
from mammoqc.result import Check, Grade, Outcome, Result
from mammoqc_service.delivery.patients import Patient
from mammoqc_service.store.images import ImageResult
from mammoqc_service.studies.summary import Study


class Subject(BaseModel):
    """An image that an object refers to."""

    sop_class_uid: str
    series_instance_uid: str
    result: Result
    resolution: Resolution | None = None


class Picture(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    rows: int  # of the stored image
    columns: int
    preview: bytes
    heat: bytes
    nipple_line: tuple[Point, Point] | None = None


class Examination(BaseModel):
    """For a DICOM object: one patient's part of a study, which is nearly always all of it."""

    study_instance_uid: str
    patient: Patient
    written_at: datetime  # in the service's time zone
    outcome: Outcome
    missing_views: list[str] | None
    repeated_views: list[str] | None
    uncovered: int  # images of the study that it cannot name, or that name another patient
    grade: Grade | None = None
    checks: dict[str, Check] = {}  # of the study
    advice: Advice | None = None  # only if it covers the whole study
    subjects: list[Subject]
    instance_number: int = 1
    picture: Picture | None = None


class ImageEvent(BaseModel):
    type: Literal["image.finished"] = "image.finished"
    timestamp: datetime
    data: ImageResult
    advice: Advice | None = None  # of its study, as the event is first sent


class StudyEvent(BaseModel):
    type: Literal["study.completed"] = "study.completed"
    timestamp: datetime
    data: Study


def image_ids(kind: str, payload: str) -> list[str]:
    """The images that an item is about."""
    if kind == "image":
        return [ImageEvent.model_validate_json(payload).data.id]
    if kind == "study":
        return [image["id"] for image in json.loads(payload)["data"]["images"]]  # of any release
    return [str(s.result.id) for s in Examination.model_validate_json(payload).subjects]
