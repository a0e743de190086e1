"""How much work a server accepts."""

from dataclasses import dataclass

from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect

from metacl.errors import InputError


@dataclass(frozen=True)
class Limits:
    """A request past `body_bytes` or `batch` gets 413, and one past `queue` gets 429.

    Attributes:
        body_bytes: the size of a request's body.
        batch: the texts in one request.
        queue: the texts of all the requests that are waiting for the model.
    """

    body_bytes: int = 2_000_000
    batch: int = 256
    queue: int = 2048

    def __post_init__(self) -> None:
        if self.batch > self.queue:
            raise InputError(
                f"a queue of {self.queue} texts has no room for a batch of {self.batch}"
            )


async def read_body(request: Request, most_bytes: int) -> bytes:
    """Refuses a body that is too large as soon as that shows, without reading the rest."""
    too_large = HTTPException(413, f"the body is past the limit of {most_bytes:,} bytes")
    if int(request.headers.get("content-length", 0)) > most_bytes:
        raise too_large
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > most_bytes:
                raise too_large
    except ClientDisconnect:
        raise HTTPException(400, "the connection closed before the body's end") from None
    return bytes(body)
