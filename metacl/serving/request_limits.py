"""How much work a server accepts."""

import string
from dataclasses import dataclass

from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect

from metacl.errors import InputError

_LETTERS = string.ascii_letters.encode()
_LETTERS_AND_SPACES = _LETTERS + string.whitespace.encode()
_BEYOND_ASCII = bytes(range(128, 256))
_LARGEST_BODIES_ARRIVING = 32
_SMALL_BODY = 2**16


@dataclass(frozen=True)
class Limits:
    """A request past `body_bytes`, `batch` or `tokens` gets 413, and one past `queue` gets 429.

    Attributes:
        body_bytes: the size of a request's body.
        batch: the texts in one request.
        queue: the texts that are waiting for the model, in requests of like size.
        tokens: the tokens that the model would read in one request, by `estimate_tokens`.
    """

    body_bytes: int = 2_000_000
    batch: int = 256
    queue: int = 2048
    tokens: int = 1_000_000

    def __post_init__(self) -> None:
        if self.batch > self.queue:
            raise InputError(
                f"a queue of {self.queue} texts has no room for a batch of {self.batch}"
            )


def estimate_tokens(text: str) -> int:
    """About how many tokens a text has. Tokenising would itself be too slow for a limit.

    A token is four ASCII letters but at most a word, one digit or punctuation mark, or three bytes
    beyond ASCII.
    """
    encoded = text.encode()
    others = encoded.translate(None, _LETTERS_AND_SPACES)
    marks = len(others.translate(None, _BEYOND_ASCII))
    letters = len(encoded) - len(encoded.translate(None, _LETTERS))
    spaces = len(encoded) - letters - len(others)
    return 1 + max(letters // 4, spaces) + marks + (len(others) - marks) // 3


def too_busy(cause: str) -> HTTPException:
    return HTTPException(429, f"{cause}; try again shortly", {"Retry-After": "1"})


class BodyReader:
    """Reads requests' bodies, and bounds the memory that the unfinished ones take together."""

    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self._bytes_held = 0

    async def read(self, request: Request) -> bytes:
        """Refuses a body that is too large as soon as that shows, without reading the rest."""
        self._check_size(int(request.headers.get("content-length", 0)))
        body = bytearray()
        try:
            async for chunk in request.stream():
                body += chunk
                self._bytes_held += len(chunk)
                self._check_size(len(body))
                is_crowded = self._bytes_held > _LARGEST_BODIES_ARRIVING * self._most_bytes
                if is_crowded and len(body) > _SMALL_BODY:
                    raise too_busy("too many large bodies are arriving at once")
        except ClientDisconnect:
            raise HTTPException(400, "the connection closed before the body's end") from None
        finally:
            self._bytes_held -= len(body)
        return bytes(body)

    def _check_size(self, size: int) -> None:
        if size > self._most_bytes:
            raise HTTPException(413, f"the body is past the limit of {self._most_bytes:,} bytes")
