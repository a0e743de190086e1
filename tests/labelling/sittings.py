"""A labelling server in a thread, and a tab that talks to it as the page does."""

import threading
from contextlib import contextmanager

import httpx

from metacl.labelling.page.label_store import open_store
from metacl.labelling.page.session import Session
from metacl.labelling.text_pool import Pool, key_of
from metacl.labels import label_space_for
from metacl.tables import open_texts
from tests.conftest import optional

TOKEN = "a-token"


class Tab:
    def __init__(self, url, name="first", token=TOKEN):
        headers = {"Authorization": f"Bearer {token}", "X-Tab": name}
        plain = {"trust_env": False, "verify": False}  # loading certificates is slow, and needless
        self.http = httpx.Client(base_url=f"{url}/api", headers=headers, timeout=60, **plain)

    def get(self, path="state", **query):
        return self.http.get(path, params=query).raise_for_status().json()

    def post(self, path, **body):
        return self.http.post(path, json=body).raise_for_status().json()

    def refusal(self, path, status=400, **body):
        response = self.http.post(path, json=body)
        assert response.status_code == status
        return response.json()["error"]

    def label(self, text, *labels, **more):
        return self.post("answer", key=key_of(text), labels=labels, new=labels, **more)

    def correct(self, text, *labels):
        return self.label(text, *labels, seen=self.post("open", key=key_of(text))["row"]["version"])

    def version(self, name):
        return next(each["version"] for each in self.get()["classes"] if each["name"] == name)

    def edit(self, old, name=None, description=""):
        body = {"name": name or old, "description": description, "seen": self.version(old)}
        return self.post("edit-class", old=old, **body)

    def merge(self, name, into):
        return self.post("merge", name=name, into=into, seen=self.version(name))

    def remove(self, name):
        return self.post("remove", name=name, seen=self.version(name))

    def undo(self):
        return self.post("undo", seen=self.get()["undo"]["id"])

    def redo(self):
        return self.post("redo", seen=self.get()["redo"]["id"])

    def labels(self):
        rows = self.post("rows", which="labelled", count=1000)["rows"]
        return {row["text"]: row["labels"] for row in rows}

    def counts(self):
        return {each["name"]: each["count"] for each in self.get()["classes"]}

    def train(self, session):
        self.post("train")
        session.model.wait()
        status = self.get()["training"]
        assert status["failure"] is None
        return status


@contextmanager
def sitting(file, bert, classes=None, multi_label=False):
    """Yields the session and its address. The model and the labels go beside the file."""
    uvicorn = optional("uvicorn")
    from metacl import serving
    from metacl.labelling.page.routes import create_app

    pool = Pool.of(open_texts(file), "label")
    settings = {"encoder": bert, "steps": 2, "precision": "fp32"}
    with (
        serving.listen("127.0.0.1", 0) as listener,
        open_store(file.with_name("model.labels.sqlite")) as store,
    ):
        url = serving.url_of(listener)
        rules = label_space_for(multi_label=multi_label)
        session = Session(pool, store, file.parent / "model", settings, classes or {}, rules)
        app = create_app(session, TOKEN)
        server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
        thread = threading.Thread(target=server.run, args=[[listener]])
        with session.running():
            thread.start()
            try:
                yield session, url
            finally:
                server.should_exit = True
                thread.join()
