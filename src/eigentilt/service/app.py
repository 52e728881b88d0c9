"""The routes."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import Future
from importlib.metadata import version
from typing import Any

from fastapi import Depends, FastAPI, Request
from fastapi.responses import JSONResponse, PlainTextResponse
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from eigentilt.service.access import require_local, require_token
from eigentilt.service.answers import Answer, Health, Refusal, ScoredAnswer
from eigentilt.service.decoding import Decoder
from eigentilt.service.metrics import Metrics
from eigentilt.service.settings import Settings
from eigentilt.service.uploads import OPENAPI_BODY, Uploads
from eigentilt.vision import Classifier, Verdict
from eigentilt.vision.networks.classifier import preprocessing_of
from eigentilt.vision.preprocessing.readings import Readings

REFUSALS = {
    400: "The request does not hold exactly one file, or has a query.",
    401: "The token is missing or wrong.",
    403: "With no token set, the request names another host or comes from another site's page.",
    408: "The upload took too long.",
    413: "The upload has too many bytes or pixels.",
    422: "The file is not an image that can be screened.",
    500: "The model failed.",
    503: "The queue is full.",
}


def create_app(
    model: Classifier, screen: Callable[[Readings], Future[Verdict]], settings: Settings, token: str | None
) -> FastAPI:
    app = FastAPIOffline(  # its documentation page loads nothing from other sites
        title="eigentilt",
        summary="Screens images for adversarial tampering.",
        version=version("eigentilt"),
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
        dependencies=[] if token else [Depends(require_local)],
    )
    uploads, decode = Uploads(settings), Decoder(preprocessing_of(model), settings.max_pixels)
    answer, metrics = ScoredAnswer if settings.scores else Answer, Metrics(lambda: uploads.queued)
    guarded = [Depends(require_token(token))] if token else []

    @app.post(
        "/scan",
        description=f"One image of up to {settings.max_upload_mb:g} MB, as the body or a form's only file.",
        dependencies=guarded,
        response_model=answer,
        responses={status: {"model": Refusal, "description": why} for status, why in REFUSALS.items()},
        openapi_extra={"requestBody": OPENAPI_BODY},
    )
    async def scan(request: Request) -> Answer:
        if request.query_params:  # a rate of the client's choosing would give the p-value away
            raise HTTPException(400, "/scan takes no query. The operator sets the false-alarm rate.")
        async with uploads.admitted(request) as file:
            start = time.perf_counter()
            verdict = await _while_connected(request, screen(await decode(file)))
        metrics.seconds.observe(time.perf_counter() - start)
        metrics.verdicts.labels(verdict.verdict).inc()
        return answer(**verdict.to_dict())

    @app.get("/metrics", dependencies=guarded, response_class=PlainTextResponse)
    async def expose() -> PlainTextResponse:
        """Counts and times in Prometheus's format."""
        return PlainTextResponse(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/health")
    async def health() -> Health:
        """Answers while the model is busy, and needs no token."""
        return Health(queued=uploads.queued, queue_size=settings.queue_size)

    @app.exception_handler(HTTPException)
    async def refuse(request: Request, error: HTTPException) -> JSONResponse:
        if request.scope["path"] == "/scan":
            metrics.errors.labels(error.status_code).inc()
        return JSONResponse(Refusal(error=error.detail).model_dump(), error.status_code, error.headers)

    @app.exception_handler(ClientDisconnect)
    async def pass_over(request: Request, _: ClientDisconnect) -> JSONResponse:
        return await refuse(request, HTTPException(400, "The connection was closed."))

    return app


async def _while_connected(request: Request, work: Future[Verdict]) -> Verdict:
    """Work for clients that have given up would keep an overloaded service from recovering."""
    verdict, hang_up = asyncio.wrap_future(work), asyncio.ensure_future(request.receive())
    either: list[asyncio.Future[Any]] = [verdict, hang_up]
    await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
    hang_up.cancel()
    if verdict.cancel():
        raise ClientDisconnect
    if error := verdict.exception():
        # The cause may show the operator's paths and code, so it goes to the log alone.
        logging.getLogger(__name__).error("The model failed on an image.", exc_info=error)
        raise HTTPException(500, "The model failed on this image. The service's log has the cause.")
    return verdict.result()
