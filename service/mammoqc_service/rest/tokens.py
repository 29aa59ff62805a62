"""Who is calling, and revoking a token."""

from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, HTTPException, Path
from pydantic import BaseModel

from mammoqc_service.errors import Unavailable
from mammoqc_service.rest.common import PRINTABLE, Admin, Anybody, Components, Service, problems
from mammoqc_service.runtime import repeating
from mammoqc_service.store import revocations

router = APIRouter(prefix="/v1", tags=["tokens"], responses=problems(401, 403, 503))


class Caller(BaseModel):
    name: str
    scopes: list[str]


@router.get("/me")
def who_am_i(actor: Anybody) -> Caller:
    """The name under which verdicts are recorded, and what the token allows."""
    return Caller(name=actor.name, scopes=sorted(actor.scopes))


@router.delete("/tokens/{name}", status_code=204, responses=problems(404))
def revoke_token(
    service: Service, actor: Admin, name: Annotated[str, Path(max_length=64, pattern=PRINTABLE)]
) -> None:
    """Refuse this token from now on. A new token may have the same name."""
    with service.database.write() as tx:
        if not revocations.revoke(tx, name, actor):
            raise HTTPException(404, "No token has this name.")
        service.revoked.update(revocations.revoked_digests(tx))


def follow_revocations(service: Components) -> None:
    """In the background, so that checking a token never waits for the database."""

    def look() -> None:
        with suppress(Unavailable), service.database.read() as tx:
            service.revoked.update(revocations.revoked_digests(tx))

    if known := service.storage.settings.api_tokens:
        with service.database.write() as tx:
            revocations.register(tx, known)
            service.revoked.update(revocations.revoked_digests(tx))
        repeating.start(look, service.stop, "revocations_not_read")
