"""One line of JSON for each request, on standard error. It holds nothing that a client wrote."""

import select
import sys
import time
from datetime import UTC, datetime
from http import HTTPMethod, HTTPStatus

import orjson
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from textclf.serving.metrics import Metrics

TEXT_COUNT = "textclf.texts"  # the key under which a route leaves that in the request's scope
_OTHER = "other"


class RequestLog:
    """ASGI middleware that times each request, counts it and logs it."""

    def __init__(self, app: ASGIApp, metrics: Metrics, routes: frozenset[str]) -> None:
        self._app, self._metrics, self._routes = app, metrics, routes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Pass a request on, and note how it ended."""
        status, started = HTTPStatus.INTERNAL_SERVER_ERROR.value, time.monotonic()

        async def send_and_note(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, send_and_note)
        finally:
            if scope["type"] == "http":
                self._record(scope, status, time.monotonic() - started)

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        route = scope["path"] if scope["path"] in self._routes else _OTHER
        self._metrics.add_request(route, status, seconds)
        entry = {
            "time": datetime.now(UTC).isoformat(timespec="milliseconds"),
            "method": scope["method"] if scope["method"] in HTTPMethod.__members__ else _OTHER,
            "route": route,
            "status": status,
            "texts": scope.get(TEXT_COUNT, 0),
            "milliseconds": round(1000 * seconds, 1),
        }
        # Writing to a full pipe would stop the whole server.
        _, writable, _ = select.select([], [sys.stderr], [], 0)
        if writable:
            print(orjson.dumps(entry).decode(), file=sys.stderr, flush=True)
        else:
            self._metrics.lost_log_lines.inc()
