"""Clients that keep a server on this machine busy for a bounded time."""

import asyncio
import json
import re
import time
from collections.abc import Iterator, Sequence
from itertools import cycle
from typing import Any

import numpy as np

_SECONDS_FOR_AN_ANSWER = 30


def load_test(port: int, texts: Sequence[str], clients: int, seconds: float) -> dict[str, Any]:
    """Each client posts one text to /predict, and the next as soon as it has the answer.

    They speak HTTP by hand, since a client library would take much of the server's processor.
    """
    latencies: list[float] = []
    failures: list[str] = []

    async def client(upcoming: Iterator[str], deadline: float) -> None:
        while time.perf_counter() < deadline:
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
            try:
                while (start := time.perf_counter()) < deadline:
                    async with asyncio.timeout(_SECONDS_FOR_AN_ANSWER):
                        await _post(reader, writer, next(upcoming))
                    latencies.append(time.perf_counter() - start)
            except (OSError, EOFError, ValueError) as error:
                failures.append(repr(error))
            finally:
                writer.close()

    async def everyone() -> None:
        upcoming, deadline = cycle(texts), time.perf_counter() + seconds
        await asyncio.gather(*(client(upcoming, deadline) for _ in range(clients)))

    began = time.perf_counter()
    asyncio.run(everyone())
    median, slow = 1e3 * np.percentile(latencies, [50, 99])
    return {
        "per second": round(len(latencies) / (time.perf_counter() - began), 1),
        "failed": len(failures),
        "p50": round(median, 1),
        "p99": round(slow, 1),
    }


async def _post(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, text: str) -> None:
    body = json.dumps({"inputs": [text]}).encode()
    writer.write(
        b"POST /predict HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n"
        b"Content-Length: %d\r\n\r\n%s" % (len(body), body)
    )
    head = await reader.readuntil(b"\r\n\r\n")
    length = re.search(rb"content-length: (\d+)", head, re.IGNORECASE)
    if not (head.startswith(b"HTTP/1.1 200") and length):
        raise ValueError(head.splitlines()[0])
    if not (await reader.readexactly(int(length[1]))).startswith(b'[[{"label"'):
        raise ValueError("the answer holds no label")
