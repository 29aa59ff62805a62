"""The dimensions as query parameters, and the values that each has."""

from collections.abc import Sequence
from inspect import Parameter, Signature
from typing import Annotated, Any

from fastapi import APIRouter, Depends
from pydantic import BaseModel, Field

from mammoqc_service.rest.common import Reader, Service, Text, problems
from mammoqc_service.store import filters
from mammoqc_service.store.dimensions import COUNTED_DIMENSIONS, DIMENSIONS, UNKNOWN

router = APIRouter(prefix="/v1", tags=["review"], responses=problems(401, 403, 503))


class Dimension(BaseModel):
    name: str = Field(description="A filter of the list of results and of the worklist")
    counted: bool = Field(description="The overview can filter and group by it too")
    values: list[str] = Field(description="Up to MAMMOQC_MAX_DEVICES of them")


@router.get("/dimensions")
def list_dimensions(service: Service, _: Reader) -> list[Dimension]:
    """What images can be filtered by, with the values that stored images have."""
    most = service.storage.settings.max_devices
    with service.database.read() as tx:
        return [
            Dimension(
                name=name,
                counted=name in COUNTED_DIMENSIONS,
                values=sorted({value or UNKNOWN for value in filters.values(tx, name, most)}),
            )
            for name in DIMENSIONS
        ]


def _parameters(names: Sequence[str]) -> Any:
    """A dependency with one optional query parameter for each name. It returns those given."""

    async def given(**values: str | None) -> dict[str, str]:
        return {name: value for name, value in values.items() if value is not None}

    parameters = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=Text) for name in names
    ]
    given.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    return Depends(given)


DimensionValues = Annotated[dict[str, str], _parameters(DIMENSIONS)]
CountedValues = Annotated[dict[str, str], _parameters(COUNTED_DIMENSIONS)]
