"""Closing the connections of clients that are slow, silent or too many."""

import asyncio
import json
import sys
from http import HTTPStatus
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

SECONDS_OF_PATIENCE = 10.0
_LEAST_BYTES_MOVED = 10_000
_MOST_HEADER_BYTES = 2**16
_MOST_CONNECTIONS = 10_000
_SPARE_FILE_HANDLES = 128


def most_connections() -> int:
    """As many as leave the process enough file handles to accept another and to load a model."""
    if sys.platform == "win32":
        return _MOST_CONNECTIONS
    import resource

    handles = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    if handles == resource.RLIM_INFINITY:
        return _MOST_CONNECTIONS
    return min(_MOST_CONNECTIONS, max(handles // 2, handles - _SPARE_FILE_HANDLES))


class TimedConnection(HttpToolsProtocol):
    """Uvicorn's HTTP, which itself times out only between one reply and the next request.

    Whenever the server is waiting for the client, the client must keep sending or reading. With
    too many connections, the one that has been silent for longest is closed.

    Args:
        by_last_word: all the server's connections, with the longest silent first.
    """

    def __init__(self, by_last_word: dict["TimedConnection", None], **arguments: Any) -> None:
        super().__init__(**arguments)
        self._by_last_word = by_last_word
        self._is_mid_headers = self._has_replied = False
        self._bytes_received = self._header_bytes = self._bytes_unsent = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        if len(self._by_last_word) >= most_connections():
            waiting = (each for each in self._by_last_word if each._waits_for_the_client())
            if silent := next(waiting, None):
                silent._drop(HTTPStatus.SERVICE_UNAVAILABLE, "the server has too many connections")
        self._by_last_word[self] = None
        self._timer = self.loop.call_later(SECONDS_OF_PATIENCE, self._check_progress)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        self._by_last_word.pop(self, None)
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._by_last_word[self] = self._by_last_word.pop(self, None)
        self._bytes_received += len(data)
        if self._is_mid_headers:
            self._header_bytes += len(data)
        super().data_received(data)
        if self._is_mid_headers and self._header_bytes > _MOST_HEADER_BYTES:
            cause = f"the headers are past the limit of {_MOST_HEADER_BYTES:,} bytes"
            self._drop(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE, cause)

    def on_message_begin(self) -> None:
        self._is_mid_headers = True
        self._header_bytes = 0
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._is_mid_headers = False
        super().on_headers_complete()

    def on_response_complete(self) -> None:
        self._has_replied = True
        super().on_response_complete()

    def _waits_for_the_client(self) -> bool:
        if self.flow.write_paused or self.cycle is None or self.cycle.response_complete:
            return True
        return self.cycle.more_body and not self.flow.read_paused

    def _check_progress(self) -> None:
        unsent = self.transport.get_write_buffer_size()
        moved = self._bytes_received + abs(unsent - self._bytes_unsent)
        if self._has_replied or moved >= _LEAST_BYTES_MOVED or not self._waits_for_the_client():
            self._has_replied, self._bytes_received, self._bytes_unsent = False, 0, unsent
            self._timer = self.loop.call_later(SECONDS_OF_PATIENCE, self._check_progress)
        else:
            self._drop(HTTPStatus.REQUEST_TIMEOUT, "the request came too slowly")

    def _drop(self, status: HTTPStatus, cause: str) -> None:
        """Close at once. A client that is midway through a request is told why."""
        is_mid_body = self.cycle and self.cycle.more_body and not self.cycle.response_started
        if (self._is_mid_headers or is_mid_body) and not self.transport.is_closing():
            body = json.dumps({"error": cause})
            self.transport.write(
                f"HTTP/1.1 {status.value} {status.phrase}\r\ncontent-type: application/json\r\n"
                f"content-length: {len(body)}\r\nconnection: close\r\n\r\n{body}".encode()
            )
        self._by_last_word.pop(self, None)
        self.transport.abort()
