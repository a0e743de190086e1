"""The server beside long requests, and clients that are slow, silent, gone or many."""

import json
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import replace

import numpy as np
import pytest

from metacl.reading.chunks import Chunking
from tests import toys
from tests.conftest import optional
from tests.serving.servers import serving, wait_until

LONG_READER = replace(toys.table_predictor(), chunking=Chunking(most=2000))


def post(inputs):
    body = json.dumps({"inputs": inputs}).encode()
    return b"POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)


def everything_from(connection):
    received = bytearray()
    with suppress(ConnectionError):
        while part := connection.recv(2**16):
            received += part
    return bytes(received)


def has_answered(connection):
    connection.setblocking(False)
    with suppress(BlockingIOError):
        connection.recv(1)
        return True
    return False


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served") / "model"
    with serving(folder, "--max-tokens", 50_000, predictor=LONG_READER) as running:
        yield running


def test_short_requests_pass_long_ones_whose_work_is_dropped_with_their_clients(server):
    many_texts = [f"{'slow ' * 100}{number}" for number in range(256)]
    one_text, next_text = "slow " * 10_000, "slow " * 9_000
    with ExitStack() as clients:
        long = [
            clients.enter_context(server.send(post(inputs)))
            for inputs in (many_texts, many_texts, one_text, next_text)
        ]
        wait_until(lambda: server.metric("metacl_waiting_texts") == 257)
        for _ in range(3):
            assert server.predict("w1")[1][0][0]["label"] == "low"
        assert server.predict("w70 " * 500)[1][0][0]["label"] == "high"
        assert not any(map(has_answered, long))
    wait_until(lambda: server.metric("metacl_waiting_tokens") == 0)
    # Their lanes would be busy for minutes, had the work that was under way gone on.
    assert server.predict("w1 " * 10_000)[0] == server.predict(["w1 " * 80] * 256)[0] == 200
    assert server.metric('metacl_requests_total{status="499"}') == 4
    assert server.log() == ""


def test_a_queue_that_is_full_of_tokens_still_takes_short_requests(server):
    largest = [f"{'slow ' * 200}{number}" for number in range(240)]  # 49,000 tokens
    with ExitStack() as clients:
        for waiting in range(5):
            clients.enter_context(server.send(post(largest)))
            wait_until(lambda n=waiting: server.metric("metacl_waiting_texts") == 240 * n)
        status, answer = server.predict(largest)
        assert status == 429
        assert "200,000 tokens" in answer["error"]
        assert server.predict("w1")[0] == 200
    wait_until(lambda: server.metric("metacl_waiting_tokens") == 0)


def test_turns_change_no_answer(server):
    rng = np.random.default_rng(0)
    texts = [" ".join(rng.choice(toys.WORDS, size)) for size in rng.integers(1, 150, 150)]
    status, answers = server.predict(texts)
    assert status == 200
    low = [{each["label"]: each["score"] for each in row}["low"] for row in answers]
    assert low == pytest.approx(LONG_READER.predict_proba(texts)[:, 0])


@pytest.mark.parametrize(
    "given",
    [{"inputs": [1] * 500_000}, {"inputs": "a", "parameters": dict.fromkeys(range(100_000), 1)}],
    ids=["texts", "parameters"],
)
def test_a_large_malformed_body_makes_one_error_and_not_thousands(server, given):
    from pydantic import ValidationError

    from metacl.serving.schema import Query

    assert server.ask("/predict", json.dumps(given))[0] == 422
    with pytest.raises(ValidationError) as refusal:
        Query.model_validate_json(json.dumps(given))
    assert refusal.value.error_count() == 1


def test_unfinished_bodies_share_a_bounded_memory(tmp_path):
    unfinished = post("w" * 99_000)[:-100]
    with serving(tmp_path / "model", "--max-body", 100_000) as server, ExitStack() as clients:
        for _ in range(40):
            clients.enter_context(server.send(unfinished))
        wait_until(lambda: 'status="429"} 8' in server.ask("/metrics")[1])
        assert server.predict("w1")[0] == 200


def test_slow_and_silent_clients_time_out_but_not_those_that_wait_for_the_model(tmp_path):
    # These names make a reply of 13 MB, more than the system's buffers take.
    predictor = toys.table_predictor(["a" * 25_000, "b" * 25_000])
    setup = "connections.SECONDS_OF_PATIENCE = 0.5"
    with (
        serving(tmp_path / "model", predictor=predictor, setup=setup) as server,
        server.send() as silent,
        server.send(post("w1")[:20]) as slow_headers,
        server.send(post("w1" * 999)[:-900]) as slow_body,
        server.send(post(["w1"] * 256)) as deaf,
        ThreadPoolExecutor(1) as threads,
    ):
        wait_until(lambda: 'status="200"} 1' in server.ask("/metrics")[1])
        with server.busy(threads):
            for _ in range(25):
                with suppress(ConnectionError):
                    slow_body.sendall(b"w")
                time.sleep(0.1)
        assert everything_from(silent) == b""
        assert everything_from(slow_headers).endswith(b'{"error": "the request came too slowly"}')
        assert everything_from(slow_body).startswith(b"HTTP/1.1 408")
        assert len(everything_from(deaf)) < 256 * 50_000
        assert server.log() == ""


def test_endless_headers_are_cut_off(server):
    with server.send(b"GET /health HTTP/1.1\r\nX: ") as client, pytest.raises(ConnectionError):
        for _ in range(1000):
            client.sendall(b"a" * 30_000)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such limit")
def test_more_clients_than_file_handles_neither_block_health_nor_fill_the_log(tmp_path):
    setup = (
        "import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128));"
        "connections.SECONDS_OF_PATIENCE = 600"
    )
    with serving(tmp_path / "model", setup=setup) as server, ThreadPoolExecutor(1) as threads:
        for start in (b"", post("w1")):
            with server.busy(threads), ExitStack() as clients:
                for _ in range(150):
                    clients.enter_context(server.send(start))
                assert server.ask("/health")[0] == 200
        assert server.log() == ""


@pytest.mark.parametrize(
    ("text", "deadline"), [("slow " * 10_000, 600), ("hold", 2)], ids=["long", "stuck"]
)
def test_sigterm_ends_the_server_in_time_with_an_error_in_json(tmp_path, text, deadline):
    setup = f"server.SECONDS_TO_FINISH, server.SECONDS_TO_EXIT = 0.3, {deadline}"
    setup += f"; import tempfile; tempfile.tempdir = {str(tmp_path)!r}"
    with (
        serving(tmp_path / "model.zip", predictor=LONG_READER, setup=setup) as server,
        server.send(post(text)) as running,
        server.send(post(text)[:-5]) as unfinished,
    ):
        assert server.ask("/health")[0] == 200
        server.process.send_signal(signal.SIGTERM)
        for client in (running, unfinished):
            head, _, body = everything_from(client).partition(b"\r\n\r\n")
            assert head.startswith(b"HTTP/1.1 503")
            assert "stopped" in json.loads(body)["error"]
        assert server.process.wait(30) == 0
        assert "Traceback" not in server.log()
    assert not list(tmp_path.glob(".metacl.*"))


@pytest.mark.parametrize(
    ("text", "tokens"),
    [("", 1), ("abcdefgh ijkl", 4), ("a b c d ", 5), ("1+2=3", 6), ("你好吗", 4)],
)
def test_tokens_are_estimated_in_any_script(text, tokens):
    optional("fastapi")
    from metacl.serving.request_limits import estimate_tokens

    assert estimate_tokens(text) == tokens
