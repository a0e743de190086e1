"""The server's routes."""

import asyncio
import json
import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Annotated, Any

from fastapi import Depends, FastAPI, HTTPException, Request, Response, params
from fastapi.responses import JSONResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException as AnyHTTPException

import metacl
from metacl.serving.batching import Batcher, QueueFull
from metacl.serving.limits import Limits, read_body
from metacl.serving.live import LiveModel
from metacl.serving.metrics import Metrics
from metacl.serving.schema import Refusal, ScoredLabel, parse_query, query_schema


def create_app(model: LiveModel, token: str | None = None, limits: Limits | None = None) -> FastAPI:
    """An app with `/predict`, `/health`, `/metrics` and `/docs`. More routes can be added to it.

    Args:
        token: if given, `/predict` and `/metrics` need `Authorization: Bearer TOKEN`.
    """
    limits, metrics = limits or Limits(), Metrics(model)
    guards = [require_token(token)] if token else []

    def rank(items: Sequence[tuple[str, int | None]]) -> list[list[dict[str, Any]]]:
        """For each text and its top_k, the likeliest classes. An empty text has none."""
        predictor = model.predictor
        prediction = predictor.classify([text for text, _ in items])
        metrics.batch_texts.observe(len(items))
        metrics.cut_texts.inc(int(prediction.was_cut.sum()))
        counts = [top_k or len(predictor.classes) for _, top_k in items]
        rankings = zip(prediction.top_k(max(counts)), counts, prediction.is_empty, strict=True)
        return [
            [] if is_empty else [_scored(*pair) for pair in ranking[:count]]
            for ranking, count, is_empty in rankings
        ]

    batcher = Batcher(rank, limits.batch, limits.queue)
    metrics.waiting_texts.set_function(lambda: batcher.waiting)

    @asynccontextmanager
    async def following_the_model(_: FastAPI) -> AsyncIterator[None]:
        task = asyncio.create_task(model.follow())
        yield
        task.cancel()

    app = FastAPI(title="metacl", version=metacl.__version__, lifespan=following_the_model)

    @app.exception_handler(AnyHTTPException)
    async def refuse(request: Request, error: AnyHTTPException) -> Response:
        if request.scope.get("endpoint") is predict:
            metrics.requests.labels(error.status_code).inc()
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)

    # Hugging Face's clients post to the address as they are given it, which is often the root.
    @app.post("/", dependencies=guards, include_in_schema=False)
    @app.post(
        "/predict",
        dependencies=guards,
        response_model=list[list[ScoredLabel]],
        responses={status: {"model": Refusal} for status in (400, 401, 413, 422, 429)},
        openapi_extra={
            "requestBody": {
                "required": True,
                "content": {"application/json": {"schema": query_schema()}},
            }
        },
    )
    async def predict(request: Request) -> Response:
        """For each text, its classes with their probabilities, the likeliest first."""
        with metrics.seconds.time():
            query = parse_query(await read_body(request, limits.body_bytes))
            if len(query.inputs) > limits.batch:
                message = f"{len(query.inputs):,} texts are past the limit of {limits.batch:,}"
                raise HTTPException(413, message)
            top_k = query.parameters.top_k if query.parameters else None
            own = "sigmoid" if model.predictor.label_space.multi_label else "softmax"
            if query.parameters and query.parameters.function_to_apply not in (None, own):
                raise HTTPException(422, f"parameters.function_to_apply: this model's is {own}")
            items = [(text, top_k) for text in query.inputs]
            try:
                rankings = await batcher.submit(items) if items else []
            except QueueFull:
                message = f"the queue is at its limit of {limits.queue:,} texts; try again shortly"
                raise HTTPException(429, message, {"Retry-After": "1"}) from None
            except Exception:
                metrics.requests.labels(500).inc()
                raise
        metrics.requests.labels(200).inc()
        return Response(json.dumps(rankings), media_type="application/json")

    @app.get("/health")
    async def health() -> dict[str, str]:
        """The server answers only once its model has loaded."""
        return {"status": "ready"}

    @app.get("/metrics", dependencies=guards, response_class=Response)
    async def prometheus_metrics() -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    return app


def _scored(label: Any, probability: float) -> dict[str, Any]:
    return {"label": None if label is None else str(label), "score": probability}


def require_token(token: str) -> params.Depends:
    """A dependency for routes that need `Authorization: Bearer TOKEN`."""
    bearer = HTTPBearer(auto_error=False)

    async def check(given: Annotated[HTTPAuthorizationCredentials | None, Depends(bearer)]) -> None:
        if not (given and secrets.compare_digest(given.credentials.encode(), token.encode())):
            message = "send the server's token as 'Authorization: Bearer TOKEN'"
            raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})

    return Depends(check)
