"""The one result that the command, the Python API and REST all give."""

from typing import Literal, Self

from pydantic import BaseModel, Field, computed_field

from mammoqc.acquisition import Acquisition
from mammoqc.detail import Defect
from mammoqc.mammogram import Box, Header, Point, Unjudged, Variant

Status = Literal["queued", "scored", "skipped", "failed"]
Outcome = Literal["pass", "flag", "unjudged"]
Kind = Literal["fault", "device", "finding"]
Category = Literal[
    "implant",
    "pacemaker",
    "loop_recorder",
    "improper_radiography",
    "atypical_lesion",
    "incorrect_exposure",
    "improper_placement",
    "paddle",
    "other",
]
ScoredBy = Literal["small_network", "backbone"]
Grade = Literal["perfect", "good", "moderate", "inadequate"]
Attribute = Literal[
    "positioning",
    "compression",
    "exposure_level",
    "contrast",
    "sharpness",
    "noise",
    "artefacts",
    "identification",
    "dose",
]

KINDS: dict[Category, Kind] = {
    "implant": "device",
    "pacemaker": "device",
    "loop_recorder": "device",
    "improper_radiography": "fault",
    "atypical_lesion": "finding",
    "incorrect_exposure": "fault",
    "improper_placement": "fault",
    "paddle": "fault",
    "other": "finding",
}


class Hint(BaseModel):
    """What a flag may be about."""

    category: Category
    confidence: float = Field(ge=0, le=1)
    evidence: str
    box: Box | None = Field(None, description="x, y, width, height in the stored image's pixels")
    expected: bool = Field(False, description="True of an implant that the header declares")

    @computed_field(description="A fault that a retake could mend, a device, or a finding")  # type: ignore[prop-decorator]
    @property
    def kind(self) -> Kind:
        return KINDS[self.category]


class DetectorScore(BaseModel):
    """One detector's answer. Both values are null where it does not apply."""

    raw: float | None = None
    score: float | None = Field(None, description="On the same scale as the combined score")


class Landmarks(BaseModel, frozen=True):
    """Points as x, y in the stored image's pixels. Each is null where it was not found."""

    nipple: Point | None = Field(None, description="Its centre")
    pectoral_line: tuple[Point, Point] | None = Field(
        None, description="Along the muscle's front edge, from its lower end"
    )
    inframammary_fold: Point | None = None


class Check(BaseModel, frozen=True):
    """Whether one criterion is met. An unmet check is feedback, and no flag."""

    attribute: Attribute
    met: bool | None = Field(description="Null if it cannot be told; the evidence then says why")
    evidence: str
    box: Box | None = Field(None, description="Where, in the stored image's pixels, if it is local")


class Result(BaseModel):
    """The result of one image. Test `outcome == "pass"`, so unjudged never reads as passed."""

    id: str | None = Field(None, description="Given by the service; null outside it")
    sop_instance_uid: str | None = None
    study_instance_uid: str | None = None
    site: str | None = None
    device: str | None = None
    laterality: Literal["L", "R"] | None = None
    view: str | None = None
    variant: Variant | None = Field(None, description="Null for a plain view of the whole breast")
    implant_declared: bool | None = Field(None, description="As the header says, if it does")
    status: Status
    reason_code: str | None = None
    reason: str | None = None
    warnings: list[str] = []
    score: float | None = Field(
        None, description="-log10 of the share of ordinary images that score higher"
    )
    threshold: float | None = None
    flagged: bool | None = None
    hints: list[Hint] = Field([], description="Best first")
    detectors: dict[str, DetectorScore] = {}
    scored_by: ScoredBy | None = Field(
        None, description="The largest network that judged it; null with the paper's method"
    )
    landmarks: Landmarks | None = None
    measurements: dict[str, float | None] = Field({}, description="Each name ends in its unit")
    acquisition: Acquisition | None = Field(None, description="Also of a skipped image")
    defects: list[Defect] = Field([], description="Dead or stuck pixels of the detector")
    checks: dict[str, Check] = Field({}, description="Those that apply to the view")
    grade: Grade | None = Field(None, description="An inadequate image is always flagged")
    pixel_digest: str | None = Field(None, description="The same for copies of one picture")
    model: str | None = Field(None, description="The id of the bundle")

    @computed_field  # type: ignore[prop-decorator]
    @property
    def outcome(self) -> Outcome:
        if self.status != "scored":
            return "unjudged"
        return "flag" if self.flagged else "pass"

    @classmethod
    def about(cls, header: Header, status: Status, **fields: object) -> Self:
        """A result that carries the header's facts."""
        facts = ("sop_instance_uid", "study_instance_uid", "site", "device", "laterality", "view")
        further = ("variant", "implant_declared", "acquisition")
        known = {name: getattr(header, name) for name in (*facts, *further)}
        return cls.model_validate({**known, "status": status, **fields})

    @classmethod
    def unjudged(cls, file: Unjudged, model: str | None) -> Self:
        return cls.about(
            file.header, file.status, reason_code=file.reason_code, reason=file.reason, model=model
        )
