"""How an image was taken, as its header says."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, WithJsonSchema

ImageKind = Literal["2d", "for_processing", "synthetic", "tomosynthesis", "projections"]
# JSON Schema's "date-time" must have an offset, which most headers lack.
LocalTime = Annotated[datetime, WithJsonSchema({"type": "string"})]


class Acquisition(BaseModel, frozen=True):
    """Each value is null where the header lacks it, or gives one that no machine could."""

    kind: ImageKind = Field("2d", description="One exposure can be stored as several kinds")
    acquired_at: LocalTime | None = Field(
        None, description="ISO 8601, by the device's clock; with an offset if the header has one"
    )
    operator: str | None = Field(
        None, repr=False, description="The radiographer. In REST, null without the scope `review`"
    )
    force_n: float | None = None
    thickness_mm: float | None = None
    pressure_kpa: float | None = Field(None, description="As the device states it")
    contact_area_cm2: float | None = Field(None, description="As the device states it")
    dose_mgy: float | None = Field(None, description="Mean glandular; of a whole sweep")
    entrance_dose_mgy: float | None = None
    kvp: float | None = None
    mas: float | None = None
    exposure_ms: float | None = None
    anode: str | None = None
    filter: str | None = None
    paddle: str | None = None
    angle_deg: float | None = Field(None, description="Of the tube, from the vertical")
    magnification: float | None = Field(None, description="Of the breast on the detector")

    def without_operator(self) -> Self:
        return self.model_copy(update={"operator": None})
