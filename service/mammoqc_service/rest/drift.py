"""The devices, and their drift."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Path
from pydantic import BaseModel

from mammoqc_service.drift import report, watching
from mammoqc_service.drift.report import DeviceReport
from mammoqc_service.rest.common import PRINTABLE, Admin, Reader, Service, problems
from mammoqc_service.store import audit

router = APIRouter(prefix="/v1/devices", tags=["drift"], responses=problems(401, 403, 422, 503))
DeviceId = Annotated[str, Path(max_length=64, pattern=PRINTABLE, description="From the list")]
_UNKNOWN = "There is no such device."


class Devices(BaseModel):
    items: list[DeviceReport]


@router.get("")
def list_devices(service: Service, _: Reader) -> Devices:
    """Every device of which an image was scored, and whether it is new, shifted or silent."""
    with service.database.read() as tx:
        return Devices(items=report.devices(tx, service.storage.settings))


@router.post("/{id}/accept", responses=problems(404))
def accept_device(service: Service, actor: Admin, id: DeviceId) -> DeviceReport:
    """Take the device as it is now for normal, which it learns from its next studies."""
    with service.database.write() as tx:
        if not watching.accept(tx, id):
            raise HTTPException(404, _UNKNOWN)
        audit.record(tx, actor, "accept_device")
        return report.devices(tx, service.storage.settings, id)[0]


@router.delete("/{id}", status_code=204, responses=problems(404))
def forget_device(service: Service, actor: Admin, id: DeviceId) -> None:
    """Stop watching a retired device. Its results stay. If it sends again, it starts afresh."""
    with service.database.write() as tx:
        if not watching.forget(tx, id):
            raise HTTPException(404, _UNKNOWN)
        audit.record(tx, actor, "forget_device")
