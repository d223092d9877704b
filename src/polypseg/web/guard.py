"""Who may call: the Host, Origin and token checks that every request passes first."""

import hashlib
import re
import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from polypseg.web.settings import Settings, address, is_loopback

COOKIE = "polypseg"
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d+)?")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data: blob:; style-src 'self' 'unsafe-inline'; "
    "frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def cookie_value(token: str) -> str:
    """What the page holds in place of the token; a video element cannot send a header."""
    return hashlib.sha256(f"cookie {token}".encode()).hexdigest()


class Guard:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._settings = app, settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = self._refusal(HTTPConnection(scope)) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send_with_headers)

    def _refusal(self, request: HTTPConnection) -> JSONResponse | None:
        host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
        if not self._is_ours(host):
            return JSONResponse({"detail": "This Host is not served. See --allow-host."}, 403)
        if origin is not None and origin.lower() not in {f"http://{host}", f"https://{host}"}:
            return JSONResponse({"detail": "Requests from other sites are refused."}, 403)
        # The page itself holds no data, and has to load in order to ask for the token.
        path = request.scope["path"]
        if path == "/" or path.startswith("/static/") or self._has_token(request):
            return None
        return JSONResponse({"detail": "This server needs its token."}, 401, {"WWW-Authenticate": "Bearer"})

    def _is_ours(self, host: str) -> bool:
        """A foreign name that resolves to this machine is how another site would read its answers."""
        match, settings = _HOST.fullmatch(host), self._settings
        if not match:
            return False
        name = match[1] or match[2]
        named = name in {each.lower() for each in (settings.host, *settings.host_names)}
        return named or is_loopback(name) or (not is_loopback(settings.host) and address(name) is not None)

    def _has_token(self, request: HTTPConnection) -> bool:
        token = self._settings.token
        if not token:
            return True
        offers = [
            (request.headers.get("authorization", ""), f"Bearer {token}"),
            (request.cookies.get(COOKIE, ""), cookie_value(token)),
        ]
        return any(secrets.compare_digest(given.encode(), right.encode()) for given, right in offers)
