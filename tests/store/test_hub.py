"""The real client against a small hub on loopback."""

import base64
import hashlib
import json
import os
import subprocess
import sys
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

import numpy as np
import pytest
from huggingface_hub import ModelCard, constants

from metacl import InputError, Predictor
from metacl.outputs import ModelOutput
from metacl.prediction import Examples
from metacl.store.hub import address_of, bare_name
from tests import toys


class Hub(BaseHTTPRequestHandler):
    """Holds the one repository team/model, in `server.files`."""

    def do_POST(self):
        body, files = self.rfile.read(int(self.headers["Content-Length"])), self.server.files
        if self.path == "/api/repos/create":
            self.server.created = json.loads(body)
            self.answer({"url": f"{self.server.url}/team/model"})
        elif "/preupload/" in self.path:
            plain = {"uploadMode": "regular", "shouldIgnore": False}
            self.answer(
                {"files": [{"path": f["path"], **plain} for f in json.loads(body)["files"]]}
            )
        elif "/commit/" in self.path:
            self.server.before_a_commit()
            header, *lines = map(json.loads, body.splitlines())
            if header["value"].get("parentCommit", self.commit) != self.commit:
                self.answer({"error": "A commit has happened since"}, 412)
                return
            self.server.commits += 1
            for line in lines:
                if line["key"] == "file":
                    files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
                elif line["key"] == "deletedFile":
                    del files[line["value"]["path"]]
            url = f"{self.server.url}/team/model/commit/{self.commit}"
            self.answer({"commitUrl": url, "commitOid": self.commit})
        else:
            self.answer({})

    def do_GET(self):
        path, files = unquote(urlsplit(self.path).path), self.server.files
        name = path.partition("/resolve/")[2].partition("/")[2]
        if "/team/model" not in path:
            self.answer({}, 404, {"X-Error-Code": "RepoNotFound"})
        elif name in files:
            self.answer(files[name], headers={"ETag": f'"{sha1(files[name])}"'})
        elif name:
            self.answer({}, 404, {"X-Error-Code": "EntryNotFound"})
        elif "/tree/" in path:
            self.answer(
                [
                    {"type": "file", "path": n, "size": len(b), "oid": sha1(b)}
                    for n, b in files.items()
                ]
            )
        else:
            siblings = [{"rfilename": name} for name in files]
            self.answer({"id": "team/model", "sha": self.commit, "siblings": siblings})

    do_HEAD = do_GET

    @property
    def commit(self):
        return sha1(repr(self.server.files).encode())

    def answer(self, content, status=200, headers=None):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        usual = {"Content-Length": len(body), "X-Repo-Commit": self.commit}
        for name, value in (usual | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass


def sha1(content):
    return hashlib.sha1(content).hexdigest()


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files, server.url = {}, f"http://127.0.0.1:{server.server_port}"
        server.commits, server.before_a_commit = 0, lambda: None

        def metacl(*arguments, **variables):
            own = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
            own |= {"HF_ENDPOINT": server.url, "HF_HOME": str(tmp_path / "hf"), "HF_TOKEN": "test"}
            own |= {"HF_HUB_DISABLE_XET": "1", "HF_HUB_DISABLE_TELEMETRY": "1", **variables}
            command = [sys.executable, "-m", "metacl", *map(str, arguments)]
            return subprocess.run(command, env=own, capture_output=True, text=True, timeout=120)

        # The client makes its addresses from these, so this process can use the hub too.
        template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", True)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hf/hub"))
        monkeypatch.setenv("HF_TOKEN", "test")
        server.metacl = metacl
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield server
        server.shutdown()


def test_a_model_goes_to_the_hub_with_a_card_and_opens_by_name(hub, cli, tmp_path):
    examples = Examples.of(["a private text"], ["low"], np.eye(1, 2))
    replace(toys.table_predictor(["low", "<b>\n# high"]), examples=examples).save(
        tmp_path / "model"
    )
    result = hub.metacl("share", tmp_path / "model", "-o", "hf://team/model", "--texts")
    assert result.returncode == 0, result.stderr
    assert hub.created.get("private") or hub.created["visibility"] == "private"
    assert b"a private text" in b"".join(hub.files.values())
    card = hub.files["README.md"].decode()
    assert ModelCard(card).data.pipeline_tag == "text-classification"
    assert "<li>low</li><li>&lt;b&gt; # high</li>" in card

    hub.files["README.md"] = b"edited"
    assert "still in the history" in cli("share", tmp_path / "model", "-o", "hf://team/model").err
    assert b"a private text" not in b"".join(hub.files.values())
    assert hub.files["README.md"] == b"edited"

    assert cli("share", "team/model", "-o", tmp_path / "copy").code == 0
    offline = hub.metacl("share", "hf://team/model", "-o", tmp_path / "again", HF_HUB_OFFLINE="1")
    assert offline.returncode == 0, offline.stderr
    (snapshot,) = tmp_path.glob("hf/hub/models--team--model/snapshots/*")
    assert (snapshot / "model.json").is_symlink()
    for folder in (tmp_path / "copy", tmp_path / "again", snapshot):
        assert Predictor.load(folder).predict(["w1"]) == ["low"]

    missing = cli("share", "team/other", "-o", tmp_path / "none")
    assert "team/other is not a folder here" in missing.refusal()


@pytest.mark.parametrize(
    "name", ["examples-python/demo.py", "head-to-head/table.md", "model.json", "config.json"]
)
def test_a_repository_that_holds_something_else_is_refused(hub, name):
    hub.files |= {".gitattributes": b"", "README.md": b"mine", name: b'{"format": "another"}'}
    with pytest.raises(InputError, match=f"holds '{name}', which is no part"):
        toys.table_predictor().save("hf://team/model")
    assert hub.commits == 0


def test_a_save_is_one_commit_that_touches_only_the_earlier_model(hub):
    mine = {".gitattributes": b"", "README.md": b"mine"}
    hub.files |= mine
    toys.table_predictor().save("hf://team/model")
    toys.table_predictor("ab").save("hf://team/model")
    assert hub.commits == 2
    assert mine.items() <= hub.files.items()
    assert Predictor.load("hf://team/model").classes == ["a", "b"]
    for name in ("examples-python/demo.py", "backup-2024010112000000/rows.json"):
        hub.files[name] = b"{}"
        with pytest.raises(InputError, match=name):
            toys.table_predictor().save("hf://team/model")
        assert (hub.commits, hub.files.pop(name)) == (2, b"{}")


def test_texts_leave_the_machine_only_when_asked_for(hub, predictor):
    text = predictor.examples.texts[0].encode()
    with pytest.warns(match="no training texts"):
        predictor.save("hf://team/model")
    assert text not in b"".join(hub.files.values())
    predictor.save("hf://team/model", texts=True)
    assert text in b"".join(hub.files.values())
    with pytest.raises(InputError, match="another kind"):
        toys.table_predictor().save("hf://team/model")


def test_a_commit_that_comes_in_between_wins_and_the_work_is_kept(hub, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    output = ModelOutput("hf://team/model", [])
    hub.before_a_commit = lambda: hub.files.update({"model.json": b"theirs"})
    with pytest.raises(InputError, match=r"changed it meanwhile.*its work is in model-2"):
        output.save(toys.table_predictor().as_saved())
    assert hub.files == {"model.json": b"theirs"}
    assert Predictor.load("model-2").classes == ["low", "high"]


def test_a_mistyped_path_is_not_taken_for_a_name_on_the_hub(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "runs").mkdir()
    for path in ("runs/typo", "./other/typo", "typo", "other/typo.zip", Path("other/typo")):
        assert bare_name(path) is None
    assert bare_name("team/model@v2") == address_of("hf://team/model@v2") == ("team/model", "v2")
    with pytest.raises(InputError, match="hf://OWNER/NAME"):
        address_of("hf://model")
