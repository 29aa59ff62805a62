"""Liveness, readiness and metrics."""

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from mammoqc_service.rest import metrics
from mammoqc_service.rest.common import Scraper, Service, problems
from mammoqc_service.runtime.health import Readiness

router = APIRouter(tags=["monitoring"], responses=problems(403))


@router.get("/healthz")
async def alive() -> dict[str, str]:
    """The process answers. Needs no token."""
    return {"status": "alive"}


@router.get("/readyz", responses={503: {"model": Readiness, "description": "Unready"}})
def ready(service: Service, response: Response) -> Readiness:
    """Whether an image sent now would be accepted. Needs no token."""
    readiness = service.health.readiness()
    if readiness.status == "unready":
        response.status_code = 503
    return readiness


@router.get("/metrics", response_class=PlainTextResponse, responses=problems(401, 503))
def get_metrics(service: Service, _: Scraper) -> Response:
    """For Prometheus. Every API process reports the whole installation."""
    return Response(metrics.render(service.storage), media_type=CONTENT_TYPE_PLAIN_0_0_4)
