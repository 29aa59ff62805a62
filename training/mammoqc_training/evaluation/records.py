"""What an evaluation keeps of each image and of the run: all that a report is made from."""

from typing import Any

from pydantic import BaseModel

from mammoqc.result import Result
from mammoqc_training.fingerprints import Overlap
from mammoqc_training.labels import Verdict

FORMAT_VERSION = 1


class Traits(BaseModel):
    """Plain facts of an image, which the score of an inlier should not depend on."""

    brightness: float  # the breast's mean grey level
    breast_cm2: float
    burned_in_text: bool


class Record(BaseModel):
    path: str
    label: Verdict
    category: str | None = None
    cancer: bool | None = None
    patient: int | None = None  # a running number, not the patient's id
    digest: str | None = None  # of the pixels; None if they are blank or unreadable
    fold: int | None = None
    overlap: Overlap | None = None  # with the training images of the model that scored it
    traits: Traits | None = None
    result: Result
    unseen_site_result: Result | None = None  # from a model trained without this image's site


class Run(BaseModel):
    format_version: int = FORMAT_VERSION
    created: str
    version: str
    folds: int | None = None  # None where a finished model was given
    models: list[str]  # ids, one for each fold
    settings: dict[str, Any] | None = None
    unchecked_leakage: str | None = None  # why it could not be checked
    untested_sites: dict[str, str] = {}  # for shift, and why
    unlabelled_images: int
    picked_images: int = 0  # that were labelled because a model had flagged them
    unmatched_lines: list[int]  # of the label file
