"""What the routes share: the service, the caller, parameter types and errors."""

import threading
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Annotated, Any
from urllib.parse import unquote

from fastapi import Depends, HTTPException, Path, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import AfterValidator, BaseModel

from mammoqc.text import printable
from mammoqc_service.pipeline.intake import Intake
from mammoqc_service.rest import guard
from mammoqc_service.runtime.health import Health
from mammoqc_service.settings import tokens
from mammoqc_service.store import audit, images
from mammoqc_service.store.audit import Actor
from mammoqc_service.store.database import Database, Transaction
from mammoqc_service.store.storage import Storage

_LONGEST_USER = 256


def _in_utc(moment: datetime) -> datetime:
    moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    earliest, latest = datetime(1970, 1, 1, tzinfo=UTC), datetime(9999, 1, 1, tzinfo=UTC)
    return min(max(moment, earliest), latest)


PRINTABLE = r"^[^\x00-\x1f]+$"
ImageName = Annotated[
    str, Path(max_length=256, pattern=PRINTABLE, description="An id or a SOP Instance UID")
]
StudyUid = Annotated[str, Path(max_length=256, pattern=PRINTABLE)]
Cursor = Annotated[str | None, Query(pattern=r"^[0-9]{1,18}$", description="A `next_cursor`")]
Responses = dict[int | str, dict[str, Any]]
Limit = Annotated[int, Query(ge=1, le=1000)]
Text = Annotated[str | None, Query(max_length=256, pattern=PRINTABLE)]
Time = Annotated[datetime, AfterValidator(_in_utc)]


@dataclass(frozen=True)
class Components:
    intake: Intake
    storage: Storage
    database: Database
    health: Health
    stop: threading.Event
    revoked: set[str] = field(default_factory=set)  # the digests of tokens


class Problem(BaseModel):
    detail: str
    ids: list[str] | None = None


class Ambiguous(Exception):
    def __init__(self, ids: list[str]) -> None:
        self.ids = ids


def problems(*statuses: int) -> Responses:
    meanings = {
        400: "The body holds no file, or several",
        401: "The token is missing or unknown",
        403: "The token lacks the scope, or the request comes from where it may not",
        404: "There is no such thing, or no longer",
        408: "The body stopped arriving",
        409: "The UID names several images (see `ids`), or this cannot be done now",
        413: "The image, or the body, is too large",
        422: "A parameter is invalid or unknown",
        503: "Try again after `Retry-After` seconds",
    }
    return {status: {"model": Problem, "description": meanings[status]} for status in statuses}


async def _components(request: Request) -> Components:
    components: Components = request.app.state.components
    return components


Service = Annotated[Components, Depends(_components)]
_Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


def _identify(request: Request, service: Service, bearer: _Bearer) -> Actor:
    known = service.storage.settings.api_tokens
    token = (bearer and tokens.identify(bearer.credentials, known)) if known else tokens.LOCAL
    if not token or token.digest in service.revoked:
        service.storage.count_refusal("rest", "token")
        raise HTTPException(401, "A valid token is needed.", {"WWW-Authenticate": "Bearer"})
    by_proxy = tokens.PROXY in token.scopes
    name = f"user:{_proxied_user(request, service)}" if by_proxy else f"token:{token.name}"
    # The page says whose name it shows. A proxy may have signed in somebody else since.
    if unquote(request.headers.get("Mammoqc-Caller", "")) not in ("", name):
        raise HTTPException(412, "Somebody else has signed in. Load the page again.")
    return Actor(name, request.client.host if request.client else None, token.scopes)


def _proxied_user(request: Request, service: Components) -> str:
    """A proxy adds its token to whatever a browser sends with its cookie, for any site's page."""
    if guard.from_another_site(request.scope):
        service.storage.count_refusal("rest", "cross_site")
        raise HTTPException(403, guard.REFUSALS["cross_site"])
    header = service.storage.settings.proxy_user_header
    names = [
        value.encode("latin-1").decode(errors="replace")
        for value in request.headers.getlist(header)
    ]
    if len(names) != 1 or not 0 < len(names[0]) <= _LONGEST_USER:
        raise HTTPException(403, f"The proxy must name one user in the header {header}.")
    return printable(names[0])


def deny(service: Components, actor: Actor, scope: tokens.Scope) -> HTTPException:
    """Audit a request that lacks this scope, and give its answer."""
    with service.database.write() as tx:
        audit.record(tx, actor, "denied")
    return HTTPException(403, f"This needs a token with the scope '{scope}'.")


def allowed(*scopes: tokens.Scope) -> Any:
    """A dependency that gives the caller, who needs one of these scopes."""

    async def caller(request: Request, service: Service, bearer: _Bearer) -> Actor:
        actor = _identify(request, service, bearer)
        if actor.scopes.isdisjoint(scopes):
            raise await run_in_threadpool(deny, service, actor, scopes[0])
        return actor

    return Depends(caller)


Anybody = Annotated[Actor, Depends(_identify)]
Submitter = Annotated[Actor, allowed("submit")]
Reader = Annotated[Actor, allowed("read")]
Reviewer = Annotated[Actor, allowed("review")]
Scraper = Annotated[Actor, allowed("metrics")]
Admin = Annotated[Actor, allowed("admin")]


def find(tx: Transaction, name: str) -> tuple[int, str]:
    """The number and id of the one image that has this name."""
    found = images.named(tx, name)
    if len(found) > 1:
        raise Ambiguous(list(found.values()))
    if not found:
        raise HTTPException(404, "There is no such image.")
    return found.popitem()
