"""Keeping other sites, and other users of this machine, away from the page."""

import secrets
from collections.abc import Awaitable, Callable

from fastapi import Request, Response
from fastapi.responses import JSONResponse

Next = Callable[[Request], Awaitable[Response]]

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def guard(port: int, token: str) -> Callable[[Request, Next], Awaitable[Response]]:
    """Middleware that checks a request's Host, its Origin and its token.

    The Host check stops DNS rebinding, where another site's name is pointed at this machine. The
    page's scripts and styles hold nothing of the user's, so they need no token.
    """
    ending = "" if port == 80 else f":{port}"
    hosts = {f"127.0.0.1{ending}", f"localhost{ending}"}

    def refusal(request: Request) -> str | None:
        host = request.headers.get("host")
        if host not in hosts:
            return "This page answers only at 127.0.0.1."
        if request.headers.get("origin", f"http://{host}") != f"http://{host}":
            return "Other sites cannot use this page."
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        given = bearer or request.query_params.get("token", "")
        is_public = request.url.path.startswith("/static/")
        if not (is_public or secrets.compare_digest(given.encode(), token.encode())):
            return "Open the address that `metacl label` printed last, with its token."
        return None

    async def check(request: Request, call_next: Next) -> Response:
        reason = refusal(request)
        response = JSONResponse({"error": reason}, 403) if reason else await call_next(request)
        response.headers.update(_HEADERS)
        return response

    return check
