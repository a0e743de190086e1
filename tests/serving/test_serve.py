"""Real servers on loopback, with a model that loads at once."""

import asyncio
import http.client
import json
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace
from urllib.parse import urlsplit

import numpy as np
import pytest
from huggingface_hub import InferenceClient

from metacl.prediction import LabelSpace, Sigmoid
from tests import toys
from tests.conftest import optional

# A request with the text "hold" keeps the model busy until a line comes on standard input.
SERVER = """
import sys
sys.modules["torch"] = sys.modules["sklearn"] = None
from metacl import Predictor, cli
classify = Predictor.classify
def holding(predictor, texts):
    if "hold" in texts:
        print("holding", flush=True)
        sys.stdin.readline()
    return classify(predictor, texts)
Predictor.classify = holding
cli.main(["serve", "--port", "0", *sys.argv[1:]])
"""
SURE = 1 / (1 + np.exp(-2))  # cosines of 1 and 0, at a temperature of 0.5


class Server:
    def __init__(self, process):
        self.process, self.url = process, process.stdout.readline().strip()

    def connect(self):
        return closing(http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=30))

    def ask(self, path, body=None, **headers):
        with self.connect() as connection:
            connection.request("GET" if body is None else "POST", path, body, headers)
            response = connection.getresponse()
            return response.status, response.read().decode()

    def predict(self, inputs, **parameters):
        status, body = self.ask(
            "/predict", json.dumps({"inputs": inputs, "parameters": parameters})
        )
        return status, json.loads(body)

    def metric(self, name):
        lines = self.ask("/metrics")[1].splitlines()
        return next(float(line.split()[-1]) for line in lines if line.startswith(f"{name} "))

    @contextmanager
    def busy(self, threads):
        held = threads.submit(self.predict, "hold")
        assert self.process.stdout.readline() == "holding\n"
        try:
            yield
        finally:
            print(file=self.process.stdin, flush=True)
        assert held.result()[0] == 200


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextmanager
def serving(folder, *options, predictor=None):
    optional("fastapi")
    (predictor or toys.table_predictor()).save(folder)
    command = [sys.executable, "-c", SERVER, *map(str, [folder, *options])]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as run:
        try:
            yield Server(run)
        finally:
            run.kill()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    limits = "--max-body", 1000, "--max-batch", 4, "--max-queue", 4
    with serving(tmp_path_factory.mktemp("served") / "model", *limits) as running:
        yield running


def test_it_answers_in_hugging_faces_shape(server):
    low, high = ({"label": label, "score": pytest.approx(SURE)} for label in ("low", "high"))
    assert server.url.startswith("http://127.0.0.1:")
    assert server.predict(["w1", "w70", " "], top_k=1) == (200, [[low], [high], []])
    assert server.predict([]) == (200, [])
    for address in (server.url, f"{server.url}/predict"):
        found = InferenceClient(address, token="none").text_classification("w70")
        assert [(each.label, each.score) for each in found] == [
            ("high", pytest.approx(SURE)),
            ("low", pytest.approx(1 - SURE)),
        ]


def test_none_is_a_null_label_and_several_labels_have_their_own_scores(tmp_path):
    plain = toys.table_predictor()
    with_none = replace(plain, label_space=LabelSpace(("low",), allow_none=True))
    with serving(tmp_path / "none", predictor=with_none) as server:
        assert server.predict("w70", top_k=1)[1] == [
            [{"label": None, "score": pytest.approx(SURE)}]
        ]
    space = replace(plain.label_space, multi_label=True)
    several = replace(plain, label_space=space, calibrator=Sigmoid())
    with serving(tmp_path / "several", predictor=several) as server:
        (scores,) = server.predict("w1", function_to_apply="sigmoid")[1]
        assert [each["score"] for each in scores] == pytest.approx([1 / (1 + np.exp(-1)), 0.5])
        assert server.predict("w1", function_to_apply="softmax")[0] == 422


def test_it_has_a_health_check_docs_and_metrics(server):
    assert server.ask("/health")[0] == server.ask("/docs")[0] == 200
    route = json.loads(server.ask("/openapi.json")[1])["paths"]["/predict"]["post"]
    assert "top_k" in json.dumps(route["requestBody"])
    names = (
        'metacl_requests_total{status="200"}',
        'metacl_requests_total{status="400"}',
        "metacl_cut_texts_total",
    )
    counts = []
    for _ in range(2):
        server.predict(["w1 " * 20, "w1"]), server.ask("/predict", "{")
        counts.append([server.metric(name) for name in names])
    assert np.diff(counts, axis=0).tolist() == [[1, 1, 1]]


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ('{"inputs": ["a"', 400, "Invalid JSON"),
        ("", 400, "Invalid JSON"),
        (b'{"inputs": "\xff"}', 400, "Invalid JSON"),
        ('{"inputs": "\\ud83d"}', 400, "Invalid JSON"),
        ("[" * 900, 400, "Invalid JSON"),
        ('["a"]', 422, "the body: Input should be an object"),
        ('{"text": "a"}', 422, "inputs: Field required"),
        ('{"inputs": ["a", 3]}', 422, "inputs.1: Input should be a valid string"),
        ('{"inputs": "a", "parameters": {"top_k": 0}}', 422, "parameters.top_k"),
        (json.dumps({"inputs": ["a"] * 5}), 413, "5 texts are past the limit of 4"),
        (json.dumps({"inputs": "a" * 1000}), 413, "1,000 bytes"),
        ([b" " * 600] * 2, 413, "1,000 bytes"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_request_is_told_its_cause(server, body, status, cause):
    found, answer = server.ask("/predict", body)
    assert found == status
    assert cause in json.loads(answer)["error"]


def test_a_large_body_is_refused_before_it_is_sent(server):
    assert server.ask("/predict", b"", **{"Content-Length": "2000"})[0] == 413


def test_waiting_requests_share_a_batch_and_a_full_queue_is_refused(server):
    batches = server.metric("metacl_batch_texts_count")
    with ThreadPoolExecutor(4) as threads, server.busy(threads):
        asked = [["w1", "w70"], ["w70"], ["w2"]]
        waiting = [
            threads.submit(server.predict, texts, top_k=1 + n % 2) for n, texts in enumerate(asked)
        ]
        wait_until(lambda: server.metric("metacl_waiting_texts") == 4)
        assert server.predict("w1")[0] == 429
        assert server.ask("/health")[0] == 200
    labels = [[[each["label"] for each in row] for row in w.result()[1]] for w in waiting]
    assert labels == [[["low"], ["high"]], [["high", "low"]], [["low"]]]
    assert server.metric("metacl_batch_texts_count") == batches + 2


def test_a_changed_model_takes_over_without_a_failed_request(tmp_path):
    with serving(tmp_path / "model") as server, ThreadPoolExecutor(2) as threads:

        def ask_until_it_changes():
            statuses = set()

            def has_changed():
                status, answer = server.predict("w1")
                statuses.add(status)
                return answer[0][0]["label"] == "a"

            wait_until(has_changed)
            return statuses

        clients = [threads.submit(ask_until_it_changes) for _ in range(2)]
        toys.table_predictor("ab").save(tmp_path / "model")
        assert [client.result() for client in clients] == [{200}, {200}]

        (tmp_path / "model/model.json").write_text("{")
        wait_until(lambda: server.metric('metacl_reloads_total{result="failed"}'))
        assert server.predict("w1")[1][0][0]["label"] == "a"


def test_sigterm_lets_the_requests_in_flight_finish(tmp_path):
    def has_stopped_listening():
        try:
            server.ask("/health")
        except ConnectionError:
            return True

    with serving(tmp_path / "model") as server, ThreadPoolExecutor(2) as threads:
        with server.busy(threads):
            queued = threads.submit(server.predict, "w1")
            wait_until(lambda: server.metric("metacl_waiting_texts"))
            server.process.send_signal(signal.SIGTERM)
            wait_until(has_stopped_listening)
        assert queued.result()[0] == 200
        assert server.process.wait(30) == 0


def test_a_token_guards_predictions_and_metrics(tmp_path):
    with serving(tmp_path / "model", "--token", "secret") as server:
        body = '{"inputs": "w1"}'
        for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer é"}):
            asked = [("/predict", body), ("/", body), ("/metrics", None), ("/health", None)]
            assert [server.ask(*each, **headers)[0] for each in asked] == [401, 401, 401, 200]
        assert (
            InferenceClient(server.url, token="secret").text_classification("w1")[0].label == "low"
        )


def test_bad_options_are_refused_before_the_model_is_loaded(cli, server, monkeypatch):
    monkeypatch.delenv("METACL_TOKEN", raising=False)
    port = urlsplit(server.url).port
    assert f"port {port}" in cli("serve", "nothing", "--port", port).refusal()
    monkeypatch.setattr("metacl.serving.listen", lambda *address: pytest.fail("it would listen"))
    for host in ("0.0.0.0", "", "::", "example.test"):
        assert "--allow-anyone" in cli("serve", "nothing", "--host", host).refusal()
    assert "no room" in cli("serve", "nothing", "--max-queue", 1).refusal()


def test_a_batch_that_fails_does_not_stop_the_next():
    optional("fastapi")
    from metacl.serving.batching import Batcher

    async def ask_twice():
        batcher = Batcher(lambda items: [1 / item for item in items], 1, 2)
        return await asyncio.gather(
            batcher.submit([0]), batcher.submit([4]), return_exceptions=True
        )

    failed, answered = asyncio.run(ask_twice())
    assert (type(failed), answered) == (ZeroDivisionError, [0.25])
