"""Every request must pass this guard, which checks Host, Origin, the token, and limits on size and slowness."""

import asyncio
import ipaddress
import secrets
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from normfusion.settings import Settings

MAX_BODY_BYTES = 8 << 20
TIMEOUT_SECONDS = 30
"""A client has this long to send its body, and to take each part of a reply."""

API = "/api/"
_POLICY = "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'"
_INLINE = "; script-src 'self' 'unsafe-inline'; style-src 'self' 'unsafe-inline'"  # Swagger UI needs it


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def origins(settings: Settings) -> list[str]:
    return [each.strip().rstrip("/") for each in settings.http_origins.split(",") if each.strip()]


class Guard:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._token, self._origins = app, settings.http_token, origins(settings)
        self._names = {urlsplit(each).hostname for each in self._origins}
        self._any_host = not is_loopback(settings.http_host) and not self._names  # the token guards it

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        if refusal := self._refusal(scope, Headers(scope=scope)):
            status, error = refusal
            headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
            return await JSONResponse({"error": error}, status, headers)(scope, receive, send)

        async def send_in_time(message: Message) -> None:
            if message["type"] == "http.response.start":
                policy = _POLICY + (_INLINE if scope["path"] == "/docs" else "")
                MutableHeaders(scope=message).update(
                    {"Content-Security-Policy": policy, "X-Content-Type-Options": "nosniff"}
                )
            async with asyncio.timeout(TIMEOUT_SECONDS):
                await send(message)

        try:
            return await self._app(scope, _bounded(receive), send_in_time)
        except TimeoutError:
            return None  # the server closes a connection whose reply is unfinished

    def _refusal(self, scope: Scope, headers: Headers) -> tuple[int, str] | None:
        host, origin = headers.get("host", ""), headers.get("origin")
        name = host.rpartition(":")[0].strip("[]") if host.rpartition(":")[2].isdigit() else host.strip("[]")
        # Another site can point its own name at loopback, and would then be our page's origin.
        if not (self._any_host or is_loopback(name) or name in self._names or scope["path"] == "/healthz"):
            return 403, "this service does not go by that Host: add it to NORMFUSION_HTTP_ORIGINS"
        if origin and origin.partition("://")[2] != host and origin not in self._origins:
            return 403, "pages from that Origin may not call this service: add it to NORMFUSION_HTTP_ORIGINS"
        if self._token and scope["path"].startswith(API):
            given = headers.get("authorization", "").removeprefix("Bearer ")
            if not secrets.compare_digest(given.encode(), self._token.encode()):
                return 401, "send the token as `Authorization: Bearer <token>`"
        if (length := headers.get("content-length", "")).isdigit() and int(length) > MAX_BODY_BYTES:
            return 413, _TOO_LARGE
        return None


_TOO_LARGE = f"the body is over {MAX_BODY_BYTES >> 20} MiB: send smaller batches"


def _bounded(receive: Receive) -> Receive:
    size, deadline = 0, asyncio.get_running_loop().time() + TIMEOUT_SECONDS
    unfinished = True

    async def bounded() -> Message:
        nonlocal size, unfinished
        try:
            async with asyncio.timeout_at(deadline if unfinished else None):
                message = await receive()
        except TimeoutError:
            raise HTTPException(408, "the body came too slowly") from None
        size, unfinished = size + len(message.get("body", b"")), message.get("more_body", False)
        if size > MAX_BODY_BYTES:
            raise HTTPException(413, _TOO_LARGE)
        return message

    return bounded
