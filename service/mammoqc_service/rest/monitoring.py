"""Liveness, readiness and metrics."""

from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from mammoqc_service.rest import metrics
from mammoqc_service.rest.common import Components, Scraper, Service, problems
from mammoqc_service.runtime.health import Readiness

router = APIRouter(tags=["monitoring"], responses=problems(403))
_THREADS = CapacityLimiter(8)  # apart from those of other routes, which an outage can all hold up


@router.get("/healthz")
async def alive() -> dict[str, str]:
    """The process answers. Needs no token."""
    return {"status": "alive"}


@router.get("/readyz", responses={503: {"model": Readiness, "description": "Unready"}})
async def ready(service: Service, response: Response) -> Readiness:
    """Whether an image sent now would be accepted. Needs no token."""
    readiness = await to_thread.run_sync(service.health.readiness, limiter=_THREADS)
    if readiness.status == "unready":
        response.status_code = 503
    return readiness


@router.get("/metrics", response_class=PlainTextResponse, responses=problems(401, 503))
async def get_metrics(service: Service, _: Scraper) -> Response:
    """For Prometheus. Every API process reports the whole installation."""
    text = await to_thread.run_sync(_render, service, limiter=_THREADS)
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)


def _render(service: Components) -> bytes:
    return metrics.render(service.storage, service.health.answers(["database", "spool"]))
