"""The real client, in a process of its own, against a small hub on loopback."""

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
from huggingface_hub import ModelCard

from metacl import InputError, Predictor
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
            for line in map(json.loads, body.splitlines()):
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
def hub(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files, server.url = {}, f"http://127.0.0.1:{server.server_port}"

        def metacl(*arguments, **variables):
            own = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
            own |= {"HF_ENDPOINT": server.url, "HF_HOME": str(tmp_path / "hf"), "HF_TOKEN": "test"}
            own |= {"HF_HUB_DISABLE_XET": "1", "HF_HUB_DISABLE_TELEMETRY": "1", **variables}
            command = [sys.executable, "-m", "metacl", *map(str, arguments)]
            return subprocess.run(command, env=own, capture_output=True, text=True, timeout=120)

        server.metacl = metacl
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield server
        server.shutdown()


def test_a_model_goes_to_the_hub_with_a_card_and_opens_by_name(hub, tmp_path):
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
    assert hub.metacl("share", tmp_path / "model", "-o", "hf://team/model").returncode == 0
    assert b"a private text" not in b"".join(hub.files.values())
    assert hub.files["README.md"] == b"edited"

    assert hub.metacl("share", "team/model", "-o", tmp_path / "copy").returncode == 0
    offline = hub.metacl("share", "hf://team/model", "-o", tmp_path / "again", HF_HUB_OFFLINE="1")
    assert offline.returncode == 0, offline.stderr
    (snapshot,) = tmp_path.glob("hf/hub/models--team--model/snapshots/*")
    assert (snapshot / "model.json").is_symlink()
    for folder in (tmp_path / "copy", tmp_path / "again", snapshot):
        assert Predictor.load(folder).predict(["w1"]) == ["low"]

    missing = hub.metacl("share", "team/other", "-o", tmp_path / "none")
    assert (missing.returncode, len(missing.stderr.splitlines())) == (2, 1)
    assert "team/other is not a folder here" in missing.stderr


def test_a_mistyped_path_is_not_taken_for_a_name_on_the_hub(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "runs").mkdir()
    for path in ("runs/typo", "./other/typo", "typo", "other/typo.zip", Path("other/typo")):
        assert bare_name(path) is None
    assert bare_name("team/model@v2") == address_of("hf://team/model@v2") == ("team/model", "v2")
    with pytest.raises(InputError, match="hf://OWNER/NAME"):
        address_of("hf://model")
