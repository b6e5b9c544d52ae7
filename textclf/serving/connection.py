"""One client's connection, which may keep the server waiting only so long.

uvicorn times out a connection between two requests, and never before or within one.
"""

import asyncio
import json
from http import HTTPStatus
from typing import ClassVar

from uvicorn.protocols.http.h11_impl import H11Protocol

PATIENCE_SECONDS = 10
SECONDS_TO_FINISH = 20  # once the server is told to stop
_PATIENCE_WHEN_STOPPING = 3
_LEAST_BYTES_A_SECOND = 1000
_TICK_SECONDS = 1


class Connection(H11Protocol):
    """Closes when its patience runs out. Waiting for the client uses that up, and bytes renew it.

    When there are too many connections, the one with the least patience left makes room.
    """

    most_open: ClassVar[int] = 1024

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        """Start the clock, and make room."""
        super().connection_made(transport)
        self._patience = self._most_patience = float(PATIENCE_SECONDS)
        self._opened, self._unsent_bytes = self.loop.time(), 0
        self._is_between_requests = False  # which uvicorn times
        self._timer = self.loop.call_later(_TICK_SECONDS, self._tick)
        if len(self.connections) > self.most_open:
            idle = [c for c in self.connections if isinstance(c, Connection) and not c._is_working]
            weakest = min(idle, key=lambda other: (other._patience, other._opened))
            weakest._give_up(HTTPStatus.SERVICE_UNAVAILABLE, "There are too many connections.")

    def connection_lost(self, exc: Exception | None) -> None:
        """Stop the clock."""
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        """Allow more time for a body that is still wanted."""
        if self._is_between_requests:
            self._is_between_requests, self._patience = False, self._most_patience
        super().data_received(data)
        if self._owes_answer:
            self._allow_for(len(data))

    def on_response_complete(self) -> None:
        """Give the next request its full time."""
        self._patience = self._most_patience
        super().on_response_complete()
        is_whole = self.cycle.response_complete and not self.cycle.more_body
        self._is_between_requests = is_whole and not self.conn.trailing_data[0]

    def shutdown(self) -> None:
        """Let a request finish, unless it stalls or takes very long."""
        self._most_patience = _PATIENCE_WHEN_STOPPING
        self._patience = min(self._patience, self._most_patience)
        refusal = HTTPStatus.SERVICE_UNAVAILABLE, "The server is stopping."
        self.loop.call_later(SECONDS_TO_FINISH, self._give_up, *refusal)
        if not self.transport.is_closing():
            super().shutdown()

    @property
    def _owes_answer(self) -> bool:
        return bool(self.cycle) and not self.cycle.response_started

    @property
    def _is_working(self) -> bool:
        """Whether it is the client that waits for the server."""
        return self._owes_answer and not self.cycle.more_body and not self.flow.write_paused

    def _allow_for(self, count: int) -> None:
        self._patience = min(self._patience + count / _LEAST_BYTES_A_SECOND, self._most_patience)

    def _tick(self) -> None:
        unsent = self.transport.get_write_buffer_size()
        self._allow_for(max(self._unsent_bytes - unsent, 0))
        self._unsent_bytes = unsent
        if not self._is_working:
            self._patience -= _TICK_SECONDS
        if self._patience > 0 or (self._is_between_requests and not unsent):
            self._timer = self.loop.call_later(_TICK_SECONDS, self._tick)
        else:
            self._give_up(HTTPStatus.REQUEST_TIMEOUT, "The request stopped arriving.")

    def _give_up(self, status: HTTPStatus, reason: str) -> None:
        """Close at once, and say why if a request is open."""
        if self._owes_answer and not self.transport.is_closing():
            body = json.dumps({"detail": f"{reason} Send the request again."})
            head = f"HTTP/1.1 {status.value} {status.phrase}\r\nconnection: close\r\n"
            head += f"content-type: application/json\r\ncontent-length: {len(body)}\r\n\r\n"
            self.transport.write((head + body).encode())
        self.connections.discard(self)
        self.transport.abort()
