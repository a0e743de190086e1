"""The server's routes."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException as AnyHTTPException

from metacl.serving.access import server_guard
from metacl.serving.answering import Answerer, Reply, job_for
from metacl.serving.batching import Job, Lane
from metacl.serving.connections import most_connections
from metacl.serving.live import LiveModel
from metacl.serving.metrics import Metrics
from metacl.serving.request_limits import BodyReader, Limits, too_busy
from metacl.serving.schema import Abstention, Refusal, ScoredLabel, parse_query, query_schema
from metacl.version import __version__

VERSION_HEADER = "X-Model-Version"
_CLIENT_LEFT = 499  # nginx's status for this, which only the metrics see
SHORT_REQUEST_TOKENS = 256
_LANE_RATIO = 8
_DOCS = Path(__file__).with_name("docs.html")


def create_app(
    model: LiveModel,
    token: str | None = None,
    limits: Limits | None = None,
    allow_anyone: bool = False,
) -> FastAPI:
    """An app with `/predict`, `/health`, `/metrics` and `/docs`. More routes can be added to it.

    Args:
        token: if given, `/predict` and `/metrics` need `Authorization: Bearer TOKEN`.
        allow_anyone: without a token, answer on 127.0.0.1 under any `Host`, as behind a proxy.
    """
    guard, metrics = server_guard(token, allow_anyone), Metrics(model)
    desk = _Desk(model, limits or Limits(), metrics)

    @asynccontextmanager
    async def following_the_model(_: FastAPI) -> AsyncIterator[None]:
        task = asyncio.create_task(model.follow())
        yield
        task.cancel()

    app = FastAPI(
        title="metacl",
        version=__version__,
        lifespan=following_the_model,
        docs_url=None,  # FastAPI's own pages load their scripts from other sites
        redoc_url=None,
    )

    @app.exception_handler(AnyHTTPException)
    @app.exception_handler(Exception)
    async def refuse(request: Request, error: Exception) -> Response:
        if not isinstance(error, AnyHTTPException):
            error = HTTPException(500, "the server failed; its log has the cause")
        if request.scope.get("endpoint") is predict:
            metrics.requests.labels(error.status_code).inc()
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)

    async def predict(request: Request) -> Response:
        """For each text, its classes with their probabilities, the likeliest first."""
        guard(request)
        try:
            with metrics.seconds.time():
                reply = await desk.answer(request)
        except asyncio.CancelledError:  # by the shutdown
            cause = "the server stopped before it could answer; send the request again"
            raise HTTPException(503, cause, {"Retry-After": "1"}) from None
        metrics.requests.labels(200).inc()
        return Response(reply.json, 200, {VERSION_HEADER: reply.version}, "application/json")

    # Plain routes answer, which spares each request FastAPI's handling of arguments. Hugging Face's
    # clients post to the address as they are given it, which is often the root.
    app.add_route("/predict", predict, ["POST"])
    app.add_route("/", predict, ["POST"])
    app.post("/predict", **_description_of_predict(bool(token)))(predict)

    @app.get("/health")
    async def health() -> dict[str, str]:
        """The model's version. The server answers only once its model has loaded."""
        return {"status": "ready", "model_version": model.current.version}

    @app.get("/metrics", response_class=Response)
    async def prometheus_metrics(request: Request) -> Response:
        """Metrics for Prometheus."""
        guard(request)
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/docs", include_in_schema=False)
    async def docs() -> Response:
        return HTMLResponse(_DOCS.read_bytes())

    return app


class _Desk:
    """Takes a request to predict through the limits and the queues, while its client waits."""

    def __init__(self, model: LiveModel, limits: Limits, metrics: Metrics) -> None:
        self._model, self._limits = model, limits
        self._bodies = BodyReader(limits.body_bytes)
        answerer = Answerer(model, metrics)
        # The first lane takes the short requests, and each further one takes larger ones, so that
        # none waits behind a far larger one.
        self._lanes = {SHORT_REQUEST_TOKENS: Lane(answerer.at_once, limits)}
        while (most := max(self._lanes)) < limits.tokens:
            self._lanes[most * _LANE_RATIO] = Lane(answerer.in_turns, limits)
        lanes = self._lanes.values()
        metrics.waiting_texts.set_function(lambda: sum(each.waiting_texts for each in lanes))
        metrics.waiting_tokens.set_function(lambda: sum(each.waiting_tokens for each in lanes))
        # Each holds a connection that cannot be closed, and /health needs some too.
        self._room_for_requests = most_connections() * 3 // 4

    async def answer(self, request: Request) -> Reply:
        query = parse_query(await self._bodies.read(request))
        job = job_for(query, self._model.current.predictor, self._limits)
        lane = self._lanes[min(most for most in self._lanes if most >= sum(job.tokens))]
        if not self._room_for_requests:
            raise too_busy("too many requests are waiting")
        self._room_for_requests -= 1
        watch = asyncio.create_task(_abandon_when_the_client_leaves(request, job))
        try:
            return await lane.answer(job)
        finally:
            watch.cancel()
            self._room_for_requests += 1


async def _abandon_when_the_client_leaves(request: Request, job: Job) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
    job.fail(HTTPException(_CLIENT_LEFT, "the client left"))


def _description_of_predict(needs_token: bool) -> dict[str, Any]:
    """What OpenAPI says of the route, which FastAPI cannot see since it reads its own body."""
    body = {"required": True, "content": {"application/json": {"schema": query_schema()}}}
    refusals = 400, 401, 403, 408, 413, 422, 429, 503
    return {
        "dependencies": [Depends(HTTPBearer(auto_error=False))] if needs_token else [],
        "response_model": list[list[ScoredLabel | Abstention]],
        "responses": {status: {"model": Refusal} for status in refusals},
        "openapi_extra": {"requestBody": body},
    }
