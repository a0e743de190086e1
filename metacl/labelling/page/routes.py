"""The page's routes. Each one that changes something answers with the tab's new state."""

import mimetypes
import sqlite3
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import Body, Depends, FastAPI, Header, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, Field

from metacl.errors import InputError
from metacl.labelling.page import downloads, views
from metacl.labelling.page.session import Conflict, Session
from metacl.labels import NONE_LABEL, NOT_LABELLED
from metacl.prediction import Predictor
from metacl.serving.access import page_guard
from metacl.tables import write_table

STATIC = Path(__file__).with_name("static")
Text = Annotated[str, Field(max_length=100_000)]


class Tab:
    """The requesting browser tab: its self-chosen name, and whether it wants only random rows."""

    def __init__(
        self,
        x_tab: Annotated[str, Header(max_length=100)] = "",
        x_only_random: Annotated[bool, Header()] = False,
    ) -> None:
        self.name, self.only_random = x_tab, x_only_random


class GivenAnswer(BaseModel):
    key: Text
    labels: list[Text] | None
    new: list[Text] = []
    seen: int | None = None


class GivenClass(BaseModel):
    old: Text | None = None
    name: Text
    description: Text = ""


From = Annotated[Tab, Depends()]
Name = Annotated[str, Body(embed=True, max_length=100_000)]
Json = dict[str, Any]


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
    def after(tab: Tab, change: Callable[[], str | None]) -> Json:
        with session.lock:
            said = change()
            state = views.state(session, tab.name, tab.only_random)
            if row := state["row"]:
                row |= views.ranking(session, row["text"])
        session.adviser.wake()
        return state | {"said": said}

    @app.get("/api/state")
    def state(tab: From) -> Json:
        return after(tab, lambda: None)

    @app.post("/api/answer")
    def answer(tab: From, given: GivenAnswer) -> Json:
        labels = NOT_LABELLED if given.labels is None else tuple(given.labels)
        return after(
            tab, lambda: session.answer(tab.name, given.key, labels, given.new, given.seen)
        )

    @app.post("/api/undo")
    def undo(tab: From) -> Json:
        return after(tab, lambda: session.undo(tab.name))

    @app.post("/api/open")
    def open_row(tab: From, key: Annotated[str | None, Body(embed=True)] = None) -> Json:
        if key is not None:
            session.adviser.embed([session.text_of(key)])
        return after(tab, lambda: session.open(tab.name, key))

    @app.post("/api/class")
    def set_class(tab: From, given: GivenClass) -> Json:
        return after(tab, lambda: session.actions.set_class(tab.name, **dict(given)))

    @app.post("/api/merge")
    def merge(tab: From, name: Name, into: Name) -> Json:
        return after(tab, lambda: session.actions.merge(tab.name, name, into))

    @app.post("/api/remove")
    def remove(tab: From, name: Name) -> Json:
        return after(tab, lambda: session.actions.remove(tab.name, name))

    @app.post("/api/multi-label")
    def multi_label(tab: From, wanted: Annotated[bool, Body(embed=True)]) -> Json:
        return after(tab, lambda: session.actions.allow_several(wanted))

    @app.post("/api/train")
    def train(tab: From) -> Json:
        return after(tab, session.model.start)

    @app.get("/api/rows")
    def rows(
        words: str = "",
        which: Literal["all", "labelled", "unlabelled", "none", "skipped", "class"] = "all",
        label: str | None = None,
        start: Annotated[int, Query(ge=0)] = 0,
    ) -> Json:
        with session.lock:
            return views.found_rows(session, session.search(words, which, label), start)


def _add_model(app: FastAPI, session: Session) -> None:
    """Add the routes that use the model. They can be slow, so they do not take the lock."""

    def trained() -> Predictor:
        if session.model.predictor is None:
            raise InputError("Train a model first.")
        return session.model.predictor

    @app.post("/api/try")
    def try_a_sentence(text: Name) -> Json:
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
        with tempfile.TemporaryDirectory() as folder:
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
        return JSONResponse({"error": str(error)}, 409 if isinstance(error, Conflict) else 400)
    return JSONResponse({"error": f"Nothing was saved: {error}"}, 500)
