"""The dimensions by which images are filtered and grouped.

To add one, declare it here under the name of its `Header` field, and write a migration that adds
the column to `images` with an index on `(NAME, seq)`. A `COUNTED` one also joins the primary key
of `daily_counts`. Intake, the REST filters, the overview, the label file and the web page follow.
"""

from typing import Annotated

from pydantic import BaseModel, ConfigDict

COUNTED = "counted"  # it has daily counts, so the overview can filter and group by it
UNKNOWN = "unknown"  # stands for a missing value in counts and in the worklist's filters


class Dimensions(BaseModel):
    model_config = ConfigDict(frozen=True, json_schema_serialization_defaults_required=True)

    site: Annotated[str | None, COUNTED] = None
    device: Annotated[str | None, COUNTED] = None
    view: str | None = None


DIMENSIONS = tuple(Dimensions.model_fields)
COUNTED_DIMENSIONS = tuple(
    name for name, field in Dimensions.model_fields.items() if COUNTED in field.metadata
)
