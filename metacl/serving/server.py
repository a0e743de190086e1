"""Running an app on a port."""

import asyncio
import logging
import os
import signal
import socket
import sys
import threading
from functools import partial
from typing import Any, cast

import uvicorn
from fastapi import FastAPI

from metacl.errors import InputError
from metacl.serving.connections import TimedConnection
from metacl.storage import remove_scratch

# The rest of the minute is for unloading PyTorch, which takes seconds on a busy machine.
SECONDS_TO_FINISH, SECONDS_TO_EXIT = 45, 50
_BACKLOG = 2048
_ACCEPTED_AT_A_TIME = 8


def listen(host: str, port: int) -> socket.socket:
    """Open a listening socket. Port 0 takes a free port."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except OSError as error:
        raise InputError(f"cannot listen on {host}, port {port}: {error.strerror}") from None
    # Connections inherit this. Without it, an answer's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def run(app: FastAPI, listener: socket.socket) -> None:
    """Serve until SIGTERM or Ctrl-C, then finish the requests in flight and exit with 0.

    That takes under a minute. A request that is not done in time gets 503.
    """
    # After shutting down, uvicorn raises the signal again for the previous handler, so install one
    # that exits with 0.
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, lambda *_: sys.exit(0))
    log = logging.getLogger(__package__)
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    config = uvicorn.Config(
        app,
        http=cast(Any, partial(TimedConnection, {})),
        ws="none",
        backlog=_ACCEPTED_AT_A_TIME,
        log_level="warning",
        access_log=False,
        timeout_graceful_shutdown=SECONDS_TO_FINISH,
    )
    _Server(config).run([listener])


class _Server(uvicorn.Server):
    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        # Asyncio takes one number both for the connections that may queue and for those that it
        # accepts at a time. Accepting many would use up the file handles before any is closed.
        await super().startup(sockets)
        for listener in sockets or []:
            listener.listen(_BACKLOG)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # Python waits for its threads when it exits, and one may be deep in the model.
        deadline = threading.Timer(SECONDS_TO_EXIT, _exit_at_once)
        deadline.daemon = True
        deadline.start()
        await super().shutdown(sockets)
        for request in (unfinished := set(self.server_state.tasks)):
            if not request.cancelling():
                request.cancel()
        if unfinished:
            await asyncio.wait(unfinished, timeout=1)


def _exit_at_once() -> None:
    remove_scratch()  # a zipped model lies unpacked in the temporary folder
    os._exit(0)
