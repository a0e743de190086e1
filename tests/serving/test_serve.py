"""What the server answers, and to whom."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace
from urllib.parse import urlsplit

import numpy as np
import pytest
from huggingface_hub import InferenceClient

from metacl.labels import OneLabel, SeveralLabels
from metacl.prediction import Calibration
from tests import toys
from tests.conftest import optional
from tests.serving.servers import SURE, serving, wait_until


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    limits = "--max-body", 1000, "--max-batch", 4, "--max-queue", 4, "--max-tokens", 60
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


def test_none_an_abstention_and_several_labels_each_have_their_shape(tmp_path):
    plain = toys.table_predictor()
    with_none = replace(plain, label_space=OneLabel(("low",), allow_none=True))
    with serving(tmp_path / "none", predictor=with_none) as server:
        none = {"label": None, "score": pytest.approx(SURE)}
        assert server.predict("w70", top_k=1, threshold=0.8)[1] == [[none]]
        abstention = {**none, "abstained": True, "guesses": [none]}
        assert server.predict("w70", top_k=1, threshold=0.9)[1] == [[abstention]]
        server.predict(["w1", "w2", "w3", ""])
        kinds = "class", "none", "abstained", "empty"
        counts = [server.metric(f'metacl_answers_total{{kind="{kind}"}}') for kind in kinds]
        assert counts == [3, 1, 1, 1]
        assert [server.metric(f'metacl_confidence_bucket{{le="{p}"}}') for p in (0.8, 0.9)] == [
            0,
            5,
        ]
    several = replace(plain, label_space=SeveralLabels(("low", "high")), calibration=Calibration())
    with serving(tmp_path / "several", predictor=several) as server:
        (scores,) = server.predict("w1", function_to_apply="sigmoid")[1]
        assert [each["score"] for each in scores] == pytest.approx([1 / (1 + np.exp(-1)), 0.5])
        assert server.predict("w1", function_to_apply="softmax")[0] == 422
        assert server.predict("w1", threshold=0.7)[1] == [scores[:1]]
        assert server.predict("w1", threshold=0.8)[1] == [[]]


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
        ('{"inputs": "a", "parameters": {"topk": 1}}', 422, "'topk' is not one of top_k, thr"),
        ('{"inputs": "a", "parameters": {"threshold": 90}}', 422, "parameters.threshold"),
        ('{"inputs": "a", "parameters": {"threshold": NaN}}', 422, "parameters.threshold"),
        ('{"inputs": "a", "threshold": 0.9}', 422, "belongs inside parameters"),
        (json.dumps({"inputs": ["a " * 99] * 4}), 413, "64 tokens are past the limit of 60"),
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

        first = server.version()
        clients = [threads.submit(ask_until_it_changes) for _ in range(2)]
        toys.table_predictor("ab").save(tmp_path / "model")
        assert [client.result() for client in clients] == [{200}, {200}]
        second = server.version()
        assert second != first
        change = f"{second} in place of {first}; classes added: 'a', 'b'; classes removed: 'low', "
        assert change in server.log()
        assert server.metric('metacl_classes_total{class="a"}') >= 2
        assert '"low"' not in server.ask("/metrics")[1]

        toys.table_predictor().save(tmp_path / "model")
        wait_until(lambda: server.metric('metacl_reloads_total{result="loaded"}') == 2)
        assert server.version() == first

        (tmp_path / "model/model.json").write_text("{")
        wait_until(lambda: server.metric('metacl_reloads_total{result="failed"}'))
        assert server.predict("w1")[1][0][0]["label"] == "low"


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
        proxied = {"Host": "api.example", "Authorization": "Bearer secret"}
        assert server.ask("/predict", body, **proxied)[0] == 200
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


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "other.example", "Origin": "http://other.example"}, 403),
        ({"Host": "other.example"}, 403),
        ({"Host": "localhost.other.example"}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "a.example", "Origin": "http://a.example", "X-Forwarded-For": "::1"}, 403),
        ({"Host": "a.example", "X-Forwarded-For": "::1"}, 200),
        ({"Origin": "https://proxy.example", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200),
        ({"Host": "[::1]:9000"}, 200),
    ],
    ids=str,
)
def test_other_sites_are_refused_but_not_tunnels_and_proxies(server, headers, status):
    assert server.ask("/predict", '{"inputs": "w1"}', **headers)[0] == status
    assert server.ask("/health", **headers)[0] == 200


def test_another_site_cannot_read_the_metrics_by_posing_as_a_proxy(server):
    assert server.ask("/metrics", **{"Host": "a.example", "X-Forwarded-For": "::1"})[0] == 403


def test_a_server_for_anyone_takes_any_name_but_no_other_sites_page(tmp_path):
    with serving(tmp_path / "model", "--allow-anyone") as server:
        body = '{"inputs": "w1"}'
        assert server.ask("/predict", body, Host="classifier:8000")[0] == 200
        assert server.ask("/predict", body, Host="classifier", Origin="http://a.example")[0] == 403


def test_the_app_takes_further_routes_and_runs_under_another_server(tmp_path):
    optional("fastapi")
    from fastapi.testclient import TestClient

    from metacl.serving import LiveModel, create_app

    toys.table_predictor().save(tmp_path / "model")
    app = create_app(LiveModel(tmp_path / "model"))
    app.get("/own")(lambda: 7)
    with TestClient(app) as client:
        assert client.get("/own").json() == 7
        assert client.post("/predict", json={"inputs": "w1"}).json()[0][0]["label"] == "low"


def test_a_batch_that_fails_gets_an_error_and_does_not_stop_the_next(server):
    status, answer = server.predict("fail")
    assert (status, list(answer)) == (500, ["error"])
    assert server.predict("w1")[0] == 200
    assert server.metric('metacl_requests_total{status="500"}') == 1


def test_class_names_stay_text_in_the_metrics_and_their_number_is_bounded(tmp_path):
    optional("fastapi")
    from prometheus_client import generate_latest
    from prometheus_client.parser import text_string_to_metric_families

    from metacl.serving.live import Served
    from metacl.serving.metrics import Metrics

    names = 'a"} 9\nb\\', "x" * 9000, *map(str, range(1500))
    predictor = SimpleNamespace(label_space=SimpleNamespace(classes=names))
    metrics = Metrics(SimpleNamespace(current=Served(predictor, "v"), reloads=0, failed_reloads=0))
    metrics.count("class", 0.5, (*names[:2], *names[-3:]))
    families = text_string_to_metric_families(generate_latest(metrics.registry).decode())
    (samples,) = (family.samples for family in families if family.name == "metacl_classes")
    assert len(samples) == 1001
    counted = {sample.labels["class"]: sample.value for sample in samples if sample.value}
    assert counted == {names[0]: 1, "x" * 200: 1, "": 3}
