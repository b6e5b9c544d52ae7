"""Decide whether a request is worked on: it must be well formed, fit, and still be wanted."""

import asyncio
import codecs
import hmac
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any, TypeVar

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import ValidationError
from starlette.requests import ClientDisconnect

from textclf.config import ServeConfig
from textclf.serving.schemas import Query

CLIENT_GONE = 499  # as nginx logs it
_EXPLAINING_COST = 50  # An explanation scores a text many times over, so less is taken.
_MOST_BYTES_DROPPED = 100_000_000
_LARGEST_REQUESTS_QUEUED = 20
_SMALL_BYTES = 10_000  # Such a request joins even a full queue; the connections limit those.
_RETRY_SECONDS = 5
_PLACE_CHARACTERS = 80
_EXAMPLE = 'Send JSON such as {"texts": ["My invoice is wrong"]}.'
_Credentials = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]
Result = TypeVar("Result")


class Queue:
    """Counts the requests that have been accepted and not yet answered."""

    def __init__(self, limits: ServeConfig) -> None:
        self.requests = self.texts = self._cost = 0
        self._most_cost = _LARGEST_REQUESTS_QUEUED * limits.max_bytes

    @contextmanager
    def holding(self, query: Query, cost: int) -> Iterator[None]:
        """Keep a place for the length of the block, or refuse the request."""
        if cost > _SMALL_BYTES and self._cost + cost > self._most_cost:
            message = "The server's queue is full. Send the request again in a few seconds."
            raise HTTPException(503, message, {"Retry-After": str(_RETRY_SECONDS)})
        self._count(1, query, cost)
        try:
            yield
        finally:
            self._count(-1, query, cost)

    def _count(self, sign: int, query: Query, cost: int) -> None:
        self.requests += sign
        self.texts += sign * len(query.texts)
        self._cost += sign * cost


def token_guards(token: str | None) -> list[Any]:
    """Return the dependencies of a route that needs the token, if there is one."""

    async def authorise(credentials: _Credentials) -> None:
        sent = credentials.credentials if credentials else ""
        if not hmac.compare_digest(sent.encode(), (token or "").encode()):
            message = "The token is missing or wrong. Send the header Authorization: Bearer TOKEN."
            raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})

    return [Depends(authorise)] if token else []


async def read_query(request: Request, limits: ServeConfig) -> tuple[Query, int]:
    """Return the checked body, and its cost as the bytes of a request without explanations."""
    body = await read_body(request, limits.max_bytes)
    try:
        query = Query.model_validate_json(body.removeprefix(codecs.BOM_UTF8))
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"]))[:_PLACE_CHARACTERS] or "The body"
        advice = f"{_EXAMPLE[:-1]}, in UTF-8." if fault["type"] == "json_invalid" else _EXAMPLE
        raise HTTPException(422, f"{where}: {fault['msg']}. {advice}") from None
    factor, purpose = (_EXPLAINING_COST, " to explain") if query.explain else (1, "")
    if len(query.texts) > (most := max(limits.max_texts // factor, 1)):
        raise _too_large(f"{most:,} texts{purpose}", "max_texts")
    if query.all_scores and len(query.texts) > (most := limits.max_texts // _EXPLAINING_COST or 1):
        raise _too_large(f"{most:,} texts with all scores", "max_texts")
    if len(body) > (most := limits.max_bytes // factor):
        raise _too_large(f"{most:,} bytes{purpose}", "max_bytes")
    return query, factor * len(body)


async def while_connected(request: Request, work: Awaitable[Result]) -> Result:
    """Wait for work, and cancel it if the client hangs up. The body must have been read."""
    working, hanging_up = asyncio.ensure_future(work), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([working, hanging_up], return_when=asyncio.FIRST_COMPLETED)
        if working.done():
            return working.result()
        raise HTTPException(CLIENT_GONE, "The client has gone.")
    finally:
        working.cancel()
        hanging_up.cancel()


async def read_body(request: Request, most: int) -> bytearray:
    """Read a body up to a limit. FastAPI would hold all of it before any limit or token counted."""
    body, size = bytearray(), 0
    try:
        async for piece in request.stream():
            # The excess is read and dropped, or most clients would see a reset and no answer.
            body += piece[: most - len(body)]
            size += len(piece)
            if size > most + _MOST_BYTES_DROPPED:
                break
    except ClientDisconnect:
        raise HTTPException(CLIENT_GONE, "The request was cut short.") from None
    if size > most:
        raise _too_large(f"{most:,} bytes", "max_bytes")
    return body


def _too_large(limit: str, key: str) -> HTTPException:
    return HTTPException(
        413,
        f"The request is over the limit of {limit}. Split it, or raise the server's serve.{key}.",
    )
