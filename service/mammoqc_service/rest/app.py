"""The application, and how errors become responses. No response repeats what the caller sent."""

import threading
from importlib.metadata import version

from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi_offline import FastAPIOffline

from mammoqc_service import web
from mammoqc_service.errors import TooLarge, Unavailable
from mammoqc_service.pipeline.intake import Intake
from mammoqc_service.rest import (
    admin,
    assessments,
    dicomweb,
    dimensions,
    drift,
    images,
    monitoring,
    overview,
    quality,
    query,
    records,
    reviews,
    room,
    scores,
    studies,
    tokens,
    verdicts,
    worklist,
)
from mammoqc_service.rest.common import Ambiguous, Components, problems
from mammoqc_service.rest.guard import RETRY_AFTER_SECONDS, Guard
from mammoqc_service.review import ledger
from mammoqc_service.runtime.health import Health


def create_app(intake: Intake, health: Health, stop: threading.Event) -> FastAPI:
    app = FastAPIOffline(  # /docs loads nothing from the internet
        title="mammoqc",
        summary="Technical quality control of screening mammograms",
        version=version("mammoqc"),
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        swagger_ui_parameters={"validatorUrl": None},
        telemetry=dict.fromkeys(["tracing", "metrics", "logs", "auto_configure"], False),
    )
    app.state.components = Components(intake, intake.storage, intake.storage.database, health, stop)
    app.add_middleware(Guard, storage=intake.storage)
    for module in (
        images,
        studies,
        dimensions,
        worklist,
        verdicts,
        overview,
        reviews,
        quality,
        records,
        assessments,
        room,
        scores,
        drift,
        admin,
        tokens,
    ):
        strict = [Depends(query.refuse_ignored)]
        app.include_router(module.router, dependencies=strict, responses=problems(422))
    for module in (dicomweb, monitoring):  # their clients may add parameters of their own
        app.include_router(module.router)
    web.mount(app)
    tokens.follow_revocations(app.state.components)
    with intake.storage.database.write() as tx:
        ledger.set_sample_share(tx, intake.storage.settings.review_sample_share)

    @app.exception_handler(Unavailable)
    async def unavailable(_: Request, error: Unavailable) -> JSONResponse:
        retry = {"Retry-After": str(RETRY_AFTER_SECONDS)}
        return JSONResponse({"detail": f"Try again later: {error}."}, 503, retry)

    @app.exception_handler(TooLarge)
    async def too_large(_: Request, error: TooLarge) -> JSONResponse:
        return JSONResponse({"detail": f"Refused: {error}."}, 413)

    @app.exception_handler(Ambiguous)
    async def ambiguous(_: Request, error: Ambiguous) -> JSONResponse:
        detail = "Several images have this SOP Instance UID. Use one of their ids."
        return JSONResponse({"detail": detail, "ids": error.ids}, 409)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> JSONResponse:
        faults = (f"{_field(*fault['loc'])}: {fault['msg']}" for fault in error.errors())
        return JSONResponse({"detail": "; ".join(faults)}, 422)

    return app


def _field(part: str, name: str | int | None = None, *_: object) -> str:
    """A parameter's name, or `body` where that is missing or malformed as a whole."""
    return name if isinstance(name, str) else part
