"""The advice, and what people can decide about a study."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from typing import Literal

from pydantic import BaseModel, Field

Action = Literal["repeat", "incomplete", "look", "accept"]  # the most urgent first
RepeatReason = Literal[
    "positioning", "motion", "compression", "exposure", "artefact", "equipment", "other"
]
NoRepeatReason = Literal["not_tolerated", "anatomical", "declined", "judged_adequate", "other"]
Resolution = Literal["mended", "dismissed"]  # of a flag: by a repeat, or by a reviewer

UNKNOWN_VIEW = "unknown"


class ViewAdvice(BaseModel, frozen=True):
    view: str = Field(description="Such as LMLO; LMLOID with the implant displaced; or unknown")
    reasons: list[str]


class Advice(BaseModel, frozen=True):
    """Test `action == "accept"`. It is never given while an image waits or could not be read."""

    action: Action
    views: list[ViewAdvice] = Field(description="Those that the action is about")


class Repeat(BaseModel, frozen=True):
    """An image whose view was taken again."""

    view: str
    image: str | None = Field(description="The id of the image that was repeated")
    reason: RepeatReason | None = Field(description="Null if nobody said, and no fault was found")
    stated: bool = Field(
        description="A person gave the reason; else it is the fault that was found"
    )


class NotRepeated(BaseModel, frozen=True):
    """A faulty or missing view that the radiographer has left as it is."""

    view: str
    image: str | None = Field(description="Null for a view that is missing")
    reason: NoRepeatReason


@dataclass(frozen=True)
class Decisions:
    """What reviewers and radiographers have said. The first three are by the images' ids."""

    dismissed: Set[str | None] = frozenset()
    repeat_reasons: Mapping[str | None, RepeatReason] = field(default_factory=dict)
    no_repeat_reasons: Mapping[str | None, NoRepeatReason] = field(default_factory=dict)
    missing_reasons: Mapping[str, NoRepeatReason] = field(default_factory=dict)  # by view
