"""The page's routes. Each one that changes something answers with the tab's new state."""

import mimetypes
import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

from fastapi import Body, Depends, FastAPI, Header, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, ConfigDict, Field, ValidationError, validate_call

from metacl.errors import InputError
from metacl.labelling.page import downloads, views
from metacl.labelling.page.actions import Stale, Tab, set_rules
from metacl.labelling.page.session import Session
from metacl.labelling.page.views import Json
from metacl.labels import NONE_LABEL, label_space_for
from metacl.prediction import Predictor
from metacl.serving.access import page_guard
from metacl.storage import temporary_folder
from metacl.tables import write_table

STATIC = Path(__file__).with_name("static")
_BOUNDS = ConfigDict(str_max_length=100_000)
Words = Annotated[str, Body(embed=True, max_length=_BOUNDS["str_max_length"])]

# Each is a method of `Tab`, whose arguments are the request's JSON object.
_ACTIONS = "answer", "accept-group", "make-class", "edit-class", "merge", "remove", "undo", "redo"


class RowQuery(BaseModel):
    """See `Session.search` and `views.found_rows`."""

    words: str = ""
    which: Literal["all", "labelled", "unlabelled", "none", "skipped", "class"] = "all"
    label: str | None = None
    listed: list[str] = []
    count: Annotated[int, Field(ge=1)] = 50


def create_app(session: Session, token: str) -> FastAPI:
    """The app, for this machine only. Run it within `session.running()`."""
    app = FastAPI(openapi_url=None)
    app.middleware("http")(page_guard(token))
    for kind in (InputError, RequestValidationError, ValidationError, sqlite3.Error, OSError):
        app.add_exception_handler(kind, _refuse)
    # Windows takes the MIME type from its registry, where it is often wrong.
    mimetypes.add_type("text/javascript", ".js")
    app.mount("/static", StaticFiles(directory=STATIC))
    app.get("/")(lambda: FileResponse(STATIC / "page.html"))
    _add_labelling(app, session)
    _add_model(app, session)
    return app


def _add_labelling(app: FastAPI, session: Session) -> None:
    def requesting_tab(
        x_tab: Annotated[str, Header(max_length=100)] = "",
        x_only_random: Annotated[bool, Header()] = False,
    ) -> Tab:
        # First, so that what another command did to the model is older than this request's change.
        session.model.catch_up()
        with session.lock:
            tab = session.tab(x_tab)
            tab.only_random = x_only_random
        return tab

    from_header = Depends(requesting_tab)

    def after(tab: Tab, change: Callable[[], str | None]) -> Json:
        with session.lock:
            said = change()
            state = views.state(session, tab)
        session.adviser.wake()
        return state | {"said": said}

    @app.get("/api/state")
    def state(tab: Tab = from_header) -> Json:
        return after(tab, lambda: None)

    def add_action(name: str) -> None:
        action = validate_call(config=_BOUNDS)(getattr(Tab, name.replace("-", "_")))

        @app.post(f"/api/{name}")
        def act(arguments: Json, tab: Tab = from_header) -> Json:
            return after(tab, lambda: action(tab, **arguments))

    for name in _ACTIONS:
        add_action(name)

    @app.post("/api/open")
    def open_row(
        key: Annotated[str | None, Body(embed=True)] = None, tab: Tab = from_header
    ) -> Json:
        if key is not None:
            session.adviser.embed([session.text_of(key)])
        return after(tab, lambda: tab.open(key))

    @app.post("/api/several-labels")
    def several_labels(wanted: Annotated[bool, Body(embed=True)], tab: Tab = from_header) -> Json:
        return after(tab, lambda: set_rules(session.store, label_space_for(multi_label=wanted)))

    @app.post("/api/train")
    def train(tab: Tab = from_header) -> Json:
        return after(tab, session.model.start)

    @app.post("/api/rows")
    def rows(query: RowQuery) -> Json:
        with session.lock:
            keys = session.search(query.words, query.which, query.label)
            return views.found_rows(session, keys, query.listed, query.count)


def _add_model(app: FastAPI, session: Session) -> None:
    """Add the routes that use the model. They can be slow, so they do not take the lock."""

    def trained() -> Predictor:
        session.model.catch_up()
        if session.model.predictor is None:
            raise InputError("Train a model first.")
        return session.model.predictor

    @app.post("/api/try")
    def try_a_sentence(text: Words) -> Json:
        if not text.strip():
            raise InputError("Type a sentence first.")
        (ranking,) = trained().classify([text]).top_k(3)
        named = [(NONE_LABEL if name is None else str(name), chance) for name, chance in ranking]
        return {"ranking": [{"name": name, "fit": chance} for name, chance in named]}

    @app.get("/api/download/{what}.{suffix}")
    def download(
        what: Literal["labels", "predictions"], suffix: Literal["csv", "xlsx"]
    ) -> Response:
        if what == "labels":
            rows = downloads.labelled_rows(session.pool, session.store.answers)
        else:
            rows = downloads.predicted_rows(session.pool, session.store.answers, trained())
        with temporary_folder() as folder:
            write_table(path := Path(folder, f"{what}.{suffix}"), rows)
            content = path.read_bytes()
        # Downloads are often opened in Excel, which reads UTF-8 only after a byte-order mark.
        mark = "\ufeff".encode() if suffix == "csv" else b""
        headers = {"Content-Disposition": f'attachment; filename="{path.name}"'}
        return Response(mark + content, headers=headers, media_type="application/octet-stream")


def _refuse(_: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError | ValidationError):
        fault = error.errors()[0]
        return JSONResponse({"error": f"{fault['loc'][-1]}: {fault['msg']}"}, 422)
    if isinstance(error, InputError):
        return JSONResponse({"error": str(error)}, 409 if isinstance(error, Stale) else 400)
    return JSONResponse({"error": f"Nothing was saved: {error}"}, 500)
