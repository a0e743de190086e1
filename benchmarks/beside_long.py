"""Short requests to `metacl serve`, alone and beside the largest requests that it allows.

python -m benchmarks.beside_long

The model is the default `fit` on BANKING77's 5-shot file, and its export. The models and each
result are kept, so a run that was stopped goes on where it was.
"""

import json
import socket
import tempfile
import time
from contextlib import ExitStack
from itertools import cycle
from pathlib import Path
from typing import Any
from urllib.request import urlopen

import numpy as np
from fastapi import HTTPException

from benchmarks.common import machine, score_once
from benchmarks.serving import banking, server
from metacl import FewShotClassifier, Predictor
from metacl.export.onnx_export import export_onnx
from metacl.serving import Limits
from metacl.serving.answering import job_for
from metacl.serving.schema import parse_query

MODELS = Path(tempfile.gettempdir(), "metacl-beside-long")
SECONDS_ALONE, SECONDS_BESIDE = 2, 12
_SECONDS_BETWEEN_REQUESTS = 0.05


def model(kind: str) -> Path:
    if not (MODELS / "fitted").exists():
        train = banking("train_5")
        FewShotClassifier(device="cpu").fit(train.texts, train.labels).save(MODELS / "fitted")
    if not (MODELS / kind).exists():
        export_onnx(Predictor.load(MODELS / "fitted", "cpu"), MODELS / kind)
    return MODELS / kind


def long_body(sentences: list[str], count: int, size: int) -> bytes:
    """A request of `count` different texts, as near to `size` bytes as it can be."""
    upcoming = cycle(sentence for sentence in sentences if json.dumps(sentence)[1:-1] == sentence)
    length = (size - len('{"inputs": []}')) // count - len('"", ')
    texts = [
        " ".join(next(upcoming) for _ in range(length // 20 + 1))[:length] for _ in range(count)
    ]
    return json.dumps({"inputs": texts}).encode()


def largest_body(sentences: list[str], count: int, predictor: Predictor) -> bytes:
    """The largest request of `count` texts that the default limits allow, to within 2%."""
    limits = Limits()
    size = limits.body_bytes
    while True:
        body = long_body(sentences, count, size)
        try:
            job_for(parse_query(body), predictor, limits)
            return body
        except HTTPException:
            size = size * 49 // 50


def short_requests(port: int, texts: list[str], seconds: float) -> dict[str, Any]:
    """The milliseconds that one client waits for each text. A refusal raises."""
    waits, deadline = [], time.perf_counter() + seconds
    for text in texts:
        if (start := time.perf_counter()) > deadline:
            break
        body = json.dumps({"inputs": text}).encode()
        with urlopen(f"http://127.0.0.1:{port}/predict", body, timeout=60) as reply:
            reply.read()
        waits.append(1e3 * (time.perf_counter() - start))
        time.sleep(_SECONDS_BETWEEN_REQUESTS)
    return {"requests": len(waits), "median": round(np.median(waits)), "worst": round(max(waits))}


def beside(port: int, texts: list[str], bodies: list[bytes]) -> dict[str, Any]:
    """The long requests' clients leave at the end, which drops the rest of their work."""
    with ExitStack() as stack:
        clients = [
            stack.enter_context(socket.create_connection(("127.0.0.1", port))) for _ in bodies
        ]
        for client, body in zip(clients, bodies, strict=True):
            head = b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n"
            client.sendall(head % len(body) + body)
        result = short_requests(port, texts, SECONDS_BESIDE)
        replies = list(map(_start_of_reply, clients))
    if not set(replies) <= {b"", b"HTTP/1.1 200"} or b"" not in replies:
        raise RuntimeError(f"the long requests did not keep the server busy: {replies}")
    return result


def _start_of_reply(client: socket.socket) -> bytes:
    client.setblocking(False)
    try:
        return client.recv(12)
    except BlockingIOError:
        return b""


def study(kind: str) -> dict[str, Any]:
    batch, predictor = Limits().batch, Predictor.load(model("exported"))
    texts = np.random.default_rng(0).permutation(banking("test").texts).tolist()
    largest, longest = (largest_body(texts, count, predictor) for count in (batch, 1))
    middling = long_body(texts, batch, len(largest) // 8)
    with server("metacl", "serve", model(kind), "--port", "0", "--device", "cpu") as port:
        return {
            "bytes": len(largest),
            "alone": short_requests(port, texts, SECONDS_ALONE),
            "largest": beside(port, texts, [largest]),
            "several": beside(port, texts, [largest, middling, longest] * 3),
            "machine": machine(),
        }


if __name__ == "__main__":
    for kind in ("fitted", "exported"):
        score_once("beside-long", kind, study, kind)
