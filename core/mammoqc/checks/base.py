"""What a check is."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from mammoqc.detail import Detail
from mammoqc.mammogram import Box, Header
from mammoqc.measurements.missing_part import MissingPart
from mammoqc.result import Attribute, Landmarks, Result

Limits = Mapping[str, float]


class Views(dict[str, Result]):
    """The best image of each of a study's standard views, by names such as "LMLO"."""

    def __init__(self, best: Mapping[str, Result], every: Sequence[Result] = ()) -> None:
        super().__init__(best)
        self.every = every  # all scored images, with repeats and other views


class Answer(NamedTuple):
    met: bool | None  # None if it cannot be told
    evidence: str  # what was measured and, if unmet, what the radiographer can do
    box: Box | None = None  # where, in the stored image's pixels
    confidence: float = 0.5  # if this flags the image, the chance that its hint is right


@dataclass(frozen=True)
class MeasuredImage:
    """All that the checks of one image may read."""

    header: Header
    view: str | None  # as it is judged, which the pixels can decide against the header
    values: Mapping[str, float | None]  # the result's measurements
    landmarks: Landmarks = field(default_factory=Landmarks)
    implant: bool = False  # the detectors see one
    detail: Detail | None = field(default=None, kw_only=True)
    missing_part: MissingPart | None = field(default=None, kw_only=True)


@dataclass(frozen=True)
class ImageCheck:
    attribute: Attribute
    applies: Callable[[MeasuredImage], bool]
    answer: Callable[[MeasuredImage, Limits], Answer]
    limits: Limits = field(default_factory=dict)  # the defaults, which a site's rules can change
    spoils_picture: bool = False  # if surely unmet, nothing else in the image can be judged


@dataclass(frozen=True)
class StudyCheck:
    attribute: Attribute
    answer: Callable[[Views, Limits], Answer | None]  # None if the study lacks the views for it
    limits: Limits = field(default_factory=dict)
