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
from pydantic import BaseModel, Field

from metacl.errors import InputError
from metacl.labelling.page import downloads, views
from metacl.labelling.page.actions import Stale, set_rules
from metacl.labelling.page.session import Session, Tab
from metacl.labelling.page.views import Json
from metacl.labels import NONE_LABEL, NOT_LABELLED, label_space_for
from metacl.prediction import Predictor
from metacl.serving.access import page_guard
from metacl.storage import temporary_folder
from metacl.tables import write_table

STATIC = Path(__file__).with_name("static")
Text = Annotated[str, Field(max_length=100_000)]
Words = Annotated[str, Body(embed=True, max_length=100_000)]
RowVersions = Annotated[dict[Text, Text], Body(max_length=100)]
StepId = Annotated[int, Body(embed=True)]


class GivenAnswer(BaseModel):
    """A row's labels, or null to skip it. `seen` is the row's version."""

    key: Text
    labels: list[Text] | None
    new: list[Text] = []
    seen: Text = ""


class RowQuery(BaseModel):
    """See `Session.search` and `views.found_rows`."""

    words: Text = ""
    which: Literal["all", "labelled", "unlabelled", "none", "skipped", "class"] = "all"
    label: Text | None = None
    listed: list[Text] = []
    count: Annotated[int, Field(ge=1)] = 50


def create_app(session: Session, token: str) -> FastAPI:
    """The app, for this machine only. Run it within `session.running()`."""
    app = FastAPI(openapi_url=None)
    app.middleware("http")(page_guard(token))
    for kind in (InputError, RequestValidationError, sqlite3.Error, OSError):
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

    @app.post("/api/answer")
    def answer(given: GivenAnswer, tab: Tab = from_header) -> Json:
        labels = NOT_LABELLED if given.labels is None else tuple(given.labels)
        return after(tab, lambda: session.answer(tab, given.key, labels, given.new, given.seen))

    @app.post("/api/accept-group")
    def accept_group(name: Words, seen: RowVersions, tab: Tab = from_header) -> Json:
        return after(tab, lambda: session.accept_group(tab, name, seen))

    @app.post("/api/undo")
    def undo(seen: StepId, tab: Tab = from_header) -> Json:
        return after(tab, lambda: session.undo(tab, seen))

    @app.post("/api/redo")
    def redo(seen: StepId, tab: Tab = from_header) -> Json:
        return after(tab, lambda: session.redo(tab, seen))

    @app.post("/api/open")
    def open_row(
        key: Annotated[str | None, Body(embed=True)] = None, tab: Tab = from_header
    ) -> Json:
        if key is not None:
            session.adviser.embed([session.text_of(key)])
        return after(tab, lambda: session.open(tab, key))

    @app.post("/api/make-class")
    def make_class(name: Words, description: Words = "", tab: Tab = from_header) -> Json:
        return after(tab, lambda: tab.actions.make_class(name, description))

    @app.post("/api/edit-class")
    def edit_class(
        old: Words, name: Words, seen: Words, description: Words = "", tab: Tab = from_header
    ) -> Json:
        return after(tab, lambda: tab.actions.edit_class(old, name, description, seen))

    @app.post("/api/merge")
    def merge(name: Words, into: Words, seen: Words, tab: Tab = from_header) -> Json:
        return after(tab, lambda: tab.actions.merge(name, into, seen))

    @app.post("/api/remove")
    def remove(name: Words, seen: Words, tab: Tab = from_header) -> Json:
        return after(tab, lambda: tab.actions.remove(name, seen))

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
    if isinstance(error, RequestValidationError):
        fault = error.errors()[0]
        return JSONResponse({"error": f"{fault['loc'][-1]}: {fault['msg']}"}, 422)
    if isinstance(error, InputError):
        return JSONResponse({"error": str(error)}, 409 if isinstance(error, Stale) else 400)
    return JSONResponse({"error": f"Nothing was saved: {error}"}, 500)
