"""The label file, and what else the review page reads."""

from typing import Annotated, Literal

import sqlalchemy as sa
from fastapi import APIRouter, HTTPException, Query, Response
from pydantic import BaseModel

from mammoqc_service.rest.common import (
    ImageName,
    Reader,
    Reviewer,
    Service,
    find,
    problems,
)
from mammoqc_service.review import labels
from mammoqc_service.store import audit, images, schema

router = APIRouter(prefix="/v1", tags=["review"], responses=problems(401, 403, 422, 503))


class SiteAndDevice(BaseModel):
    site: str
    device: str


@router.get("/sites")
def list_sites(service: Service, _: Reader) -> list[SiteAndDevice]:
    """Each pair of site and device that has been seen, up to MAMMOQC_MAX_DEVICES."""
    with service.database.read() as tx:
        return tx.rows(SiteAndDevice, sa.select(schema.devices).order_by(*schema.devices.c))


@router.get(
    "/images/{id}/reconstruction",
    response_class=Response,
    responses={200: {"content": {"image/jpeg": {}}}, **problems(404, 409)},
)
def get_reconstruction(service: Service, actor: Reviewer, id: ImageName) -> Response:
    """What the autoencoder makes of the breast, over the same frame as the preview."""
    with service.database.write_concurrently() as tx:
        seq, image_id = find(tx, id)
        if (picture := images.picture(tx, seq, "reconstruction")) is None:
            raise HTTPException(404, "No reconstruction was kept, or it has expired.")
        audit.record(tx, actor, "view", [image_id])
    return Response(picture, media_type="image/jpeg")


@router.get("/labels.csv", response_class=Response, responses={200: {"content": {"text/csv": {}}}})
def get_labels(
    service: Service,
    actor: Reader,
    program: Annotated[
        Literal["excel"] | None, Query(alias="for", description="Adds a byte-order mark")
    ] = None,
) -> Response:
    """The verdicts that stand, as the label file that `mammoqc evaluate` reads."""
    download = {"Content-Disposition": 'attachment; filename="labels.csv"'}
    file = labels.export(service.database, actor).encode("utf-8-sig" if program else "utf-8")
    return Response(file, 200, download, "text/csv")
