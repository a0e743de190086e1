"""Keeping other sites, and other users of this machine, away from the server and the page."""

import ipaddress
import secrets
from collections.abc import Awaitable, Callable

from fastapi import HTTPException, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.security.utils import get_authorization_scheme_param

Next = Callable[[Request], Awaitable[Response]]

PAGE_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_PROXY_HEADERS = "forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-real-ip"
_REFUSAL_PAGE = """<!doctype html><html lang="en"><meta charset="utf-8"><title>metacl</title>
<meta name="viewport" content="width=device-width"><link rel="stylesheet" href="/static/page.css">
<div class="card notice"><h1>This address does not open the page</h1><p>{}</p></div></html>"""


def is_loopback(host: str) -> bool:
    """Whether only this machine can reach the name or address."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def names_this_machine(request: Request) -> bool:
    """Whether the Host is a loopback name. The port is free, since a tunnel changes it.

    This stops DNS rebinding, in which another site's name is pointed at this machine.
    """
    host = request.headers.get("host", "").lower()
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    return is_loopback(name)


def comes_from_another_site(request: Request) -> bool:
    """Whether a browser sent the request for a page that this server did not give it."""
    # Browsers set this header themselves, and it still holds after a proxy has changed the Host.
    if request.headers.get("sec-fetch-site") == "same-origin":
        return False
    host = request.headers.get("host", "")
    return request.headers.get("origin") not in (None, f"http://{host}", f"https://{host}")


def _has_token(request: Request, token: str, otherwise: str = "") -> bool:
    scheme, given = get_authorization_scheme_param(request.headers.get("authorization"))
    given = given.strip() if scheme.lower() == "bearer" else otherwise
    return secrets.compare_digest(given.encode(), token.encode())


def server_guard(token: str | None, allow_anyone: bool) -> Callable[[Request], None]:
    """A check of a request to the server, which raises 401 or 403.

    A token is guard enough, because no other site knows it.
    """

    def check_token(request: Request) -> None:
        if not (token and _has_token(request, token)):
            message = "send the server's token as 'Authorization: Bearer TOKEN'"
            raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})

    def check_site(request: Request) -> None:
        if comes_from_another_site(request):
            raise HTTPException(403, "a page of another site can use this server only with a token")
        address = (request.scope.get("server") or [""])[0]
        is_private = is_loopback(address) and not allow_anyone
        if is_private and not (names_this_machine(request) or _is_a_proxys_post(request)):
            message = "to serve under another Host than 127.0.0.1, set a token or --allow-anyone"
            raise HTTPException(403, message)

    return check_token if token else check_site


def _is_a_proxys_post(request: Request) -> bool:
    """A page could forge a proxy's headers, but a browser adds an Origin to its every POST."""
    is_forwarded = any(name in request.headers for name in _PROXY_HEADERS)
    return is_forwarded and request.method == "POST" and "origin" not in request.headers


def page_guard(token: str) -> Callable[[Request, Next], Awaitable[Response]]:
    """Middleware for a local page, which checks a request's Host, its Origin and its token.

    The scripts and styles under `/static/` hold nothing of the user's, so they need no token.
    """

    def refusal(request: Request) -> str | None:
        if not names_this_machine(request):
            return "This page answers only at 127.0.0.1."
        if comes_from_another_site(request):
            return "Other sites cannot use this page."
        is_public = request.url.path.startswith("/static/")
        if not (is_public or _has_token(request, token, request.query_params.get("token", ""))):
            return (
                "Open the address that “metacl label” printed last in its terminal. The address is "
                "new at each start, and the labels that were saved are still there."
            )
        return None

    async def check(request: Request, call_next: Next) -> Response:
        reason = refusal(request)
        if reason is None:
            response = await call_next(request)
        elif "text/html" in request.headers.get("accept", ""):
            response = HTMLResponse(_REFUSAL_PAGE.format(reason), 403)
        else:
            response = JSONResponse({"error": reason}, 403)
        response.headers.update(PAGE_HEADERS)
        return response

    return check
