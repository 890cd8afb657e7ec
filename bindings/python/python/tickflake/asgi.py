"""Middleware for FastAPI, Starlette and any other ASGI application.

app.add_middleware(tickflake.asgi.TickflakeMiddleware)  # or app = TickflakeMiddleware(app)
"""

import asyncio
import logging
import os
from collections.abc import Awaitable, Callable, MutableMapping
from functools import cache
from typing import Any

from . import _json, _process
from ._errors import Error

__all__ = ["TickflakeMiddleware"]

type _Scope = MutableMapping[str, Any]
type _Message = MutableMapping[str, Any]
type _Receive = Callable[[], Awaitable[_Message]]
type _Send = Callable[[_Message], Awaitable[None]]

_logger = logging.getLogger("tickflake")


class TickflakeMiddleware:
    """Writes IDs as strings in JSON responses, and holds a node from startup to shutdown."""

    def __init__(self, app: Callable[..., Awaitable[None]]) -> None:
        self.app = app

    async def __call__(self, scope: _Scope, receive: _Receive, send: _Send) -> None:
        match scope["type"]:
            case "http":
                await self.app(scope, receive, _ResponseQuoter(send).send)
            case "lifespan":
                await _Lifespan(receive, send).run(self.app, scope)
            case _:
                await self.app(scope, receive, send)


class _ResponseQuoter:
    """Delays a quotable response's headers until its first body message. It buffers no body."""

    def __init__(self, send: _Send) -> None:
        self._send = send
        self._pending_start: _Message | None = None
        self._headers: dict[str, str] = {}

    async def send(self, message: _Message) -> None:
        if message["type"] == "http.response.start":
            # A copy, since the headers may be an iterator, or be reused for another response.
            message = {**message, "headers": list(message.get("headers", ()))}
            self._headers = _decode_headers(message["headers"])
            if _json.is_quotable(self._headers) and not message.get("trailers"):
                self._pending_start = message
                return
        elif start := self._pending_start:
            self._pending_start = None
            if (body := self._quote_body(message)) is not None:
                message = {**message, "body": body}
                start["headers"] = [
                    (name, b"%d" % len(body) if name.lower() == b"content-length" else value)
                    for name, value in start["headers"]
                ]
            await self._send(start)
        await self._send(message)

    def _quote_body(self, message: _Message) -> bytes | None:
        if message["type"] != "http.response.body":
            return None
        body = bytes(message.get("body", b""))
        # Starlette's `BaseHTTPMiddleware` sends a complete body, and then an empty final message.
        is_complete = not message.get("more_body") or (
            self._headers.get("content-length") == str(len(body))
        )
        encoding = self._headers.get("content-encoding", "identity").lower()
        if encoding != "identity" and not (encoding == "gzip" and is_complete):
            _warn_of_compression(encoding)
        return _json.quote_body(self._headers, body) if is_complete else None


def _decode_headers(raw_headers: list[tuple[bytes, bytes]]) -> dict[str, str]:
    """Joins the values of a repeated header with commas, which HTTP defines as equivalent."""
    headers: dict[str, str] = {}
    for raw_name, raw_value in raw_headers:
        name, value = raw_name.decode("latin-1").lower(), raw_value.decode("latin-1")
        headers[name] = f"{headers[name]}, {value}" if name in headers else value
    return headers


@cache
def _warn_of_compression(encoding: str) -> None:
    _logger.warning(
        "cannot quote the IDs in a response that already has Content-Encoding %r; "
        "add TickflakeMiddleware before the middleware that compresses responses",
        encoding,
    )


class _Lifespan:
    """Runs after the application's own handlers, which may call `configure()` or take IDs."""

    def __init__(self, receive: _Receive, send: _Send) -> None:
        self._receive = receive
        self._send = send
        self._has_received = False
        self._has_replied = False

    async def run(self, app: Callable[..., Awaitable[None]], scope: _Scope) -> None:
        try:
            try:
                await app(scope, self._receive_event, self._send_reply)
            except Exception:
                if self._has_received:
                    raise
                _logger.debug("the application does not support ASGI lifespan", exc_info=True)
            if not self._has_received:
                for event in "startup", "shutdown":
                    await self._receive_event()
                    await self._send_reply({"type": f"lifespan.{event}.complete"})
        except Error as error:
            # After an exception alone, the server would start without lifespan events.
            if not self._has_replied:
                await self._send({"type": "lifespan.startup.failed", "message": str(error)})
            raise

    async def _receive_event(self) -> _Message:
        self._has_received = True
        return await self._receive()

    async def _send_reply(self, message: _Message) -> None:
        is_starting = message["type"] == "lifespan.startup.complete"
        await _run_blocking(_lease_node if is_starting else _process.close)
        await self._send(message)
        self._has_replied = True


def _lease_node() -> None:
    """Waits until the process's generator can issue an ID, unless it has no configuration."""
    if _process.layout is not None or os.environ.get("TICKFLAKE_STORE_URL"):
        _process.with_generator(_process.id_for_row, None)


async def _run_blocking(function: Callable[[], None]) -> None:
    try:
        loop = asyncio.get_running_loop()
    except RuntimeError:
        loop = None
    if loop:
        await loop.run_in_executor(None, function)
    else:
        function()  # Under Trio. No request is being served, so blocking delays none.
