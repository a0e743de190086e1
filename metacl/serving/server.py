"""Running an app on a port."""

import signal
import socket
import sys

import uvicorn
from fastapi import FastAPI

from metacl.errors import InputError

_SECONDS_TO_FINISH = 60
_BACKLOG = 2048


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
    """Serve until SIGTERM or Ctrl-C, then finish the requests in flight and exit with 0."""
    # After shutting down, uvicorn raises the signal again for the previous handler, so install one
    # that exits with 0.
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, lambda *_: sys.exit(0))
    config = uvicorn.Config(
        app, log_level="warning", access_log=False, timeout_graceful_shutdown=_SECONDS_TO_FINISH
    )
    uvicorn.Server(config).run([listener])
