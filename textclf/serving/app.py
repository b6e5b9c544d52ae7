"""The routes."""

import asyncio
import hmac
from collections.abc import Mapping
from typing import Annotated, Any

import orjson
from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.responses import HTMLResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import ValidationError
from starlette.requests import ClientDisconnect

from textclf.config import ServeConfig
from textclf.corpus.document import Document
from textclf.model.classifier import Choice, Classifier
from textclf.serving.batcher import Batcher
from textclf.serving.schemas import Answer, Health, Labels, Query, Refusal
from textclf.system.pages import render

_EXPLAINING_COST = 50  # An explanation scores a text many times over, so less is taken.
_EXAMPLE = 'Send JSON such as {"texts": ["My invoice is wrong"]}.'
_Credentials = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


def make_app(
    classifier: Classifier, facts: Mapping[str, str], token: str | None, limits: ServeConfig
) -> FastAPI:
    # FastAPI's own /docs pages load scripts from other hosts.
    app = FastAPI(title="textclf", version="1", docs_url=None, redoc_url=None)
    score, explaining = Batcher(classifier.predict_proba), asyncio.Lock()
    page = render("serving/playground.html", model=facts["model"], needs_token=bool(token))

    async def authorise(credentials: _Credentials) -> None:
        sent = credentials.credentials if credentials else ""
        if not hmac.compare_digest(sent.encode(), (token or "").encode()):
            message = "The token is missing or wrong. Send the header Authorization: Bearer TOKEN."
            raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})

    guards = [Depends(authorise)] if token else []
    refusals: dict[int | str, Any] = {code: {"model": Refusal} for code in (401, 413, 422)}
    content = {"application/json": {"schema": Query.model_json_schema()}}

    @app.post(
        "/predict",
        response_model=Answer,
        dependencies=guards,
        responses=refusals,
        openapi_extra={"requestBody": {"required": True, "content": content}},
    )
    async def predict(request: Request) -> Response:
        """Label a batch of texts. There is one prediction for each, in order."""
        query = await _query(request, limits)
        ids = query.ids or [str(number + 1) for number in range(len(query.texts))]
        documents = list(map(Document, ids, query.texts))
        choice = Choice(query.top_k, query.threshold, query.explain)
        records = classifier.describe(documents, await score(query.texts), choice)
        if query.explain:
            async with explaining:  # one at a time, and beside the plain requests
                found = await asyncio.to_thread(list, records)
        else:
            found = list(records)
        body = orjson.dumps({"predictions": found}, option=orjson.OPT_SERIALIZE_NUMPY)
        return Response(body, media_type="application/json")

    @app.get("/labels", dependencies=guards, responses={401: refusals[401]})
    async def labels() -> Labels:
        """List the labels, with the least score at which each is chosen."""
        return Labels(labels=classifier.labels, thresholds=classifier.thresholds.tolist())

    @app.get("/health")
    async def health() -> Health:
        """Tell which model is being served. This needs no token."""
        return Health(status="ok", **facts)

    @app.get("/", include_in_schema=False)
    async def playground() -> HTMLResponse:
        return HTMLResponse(page)

    return app


async def _query(request: Request, limits: ServeConfig) -> Query:
    """Read the body here: FastAPI would hold all of it before any limit or token was checked."""
    body = bytearray()
    try:
        async for piece in request.stream():
            # The excess is read and dropped, or most clients would see a reset and no answer.
            body += piece[: limits.max_bytes + 1 - len(body)]
        if len(body) > limits.max_bytes:
            raise _too_large(f"{limits.max_bytes:,} bytes", "max_bytes")
        query = Query.model_validate_json(body)
    except ClientDisconnect:
        raise HTTPException(400, "The request was cut short.") from None
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"]))[:80] or "The body"
        raise HTTPException(422, f"{where}: {fault['msg']}. {_EXAMPLE}") from None
    cost, purpose = (_EXPLAINING_COST, " to explain") if query.explain else (1, "")
    if len(query.texts) > (most := max(limits.max_texts // cost, 1)):
        raise _too_large(f"{most:,} texts{purpose}", "max_texts")
    if len(body) > (most := limits.max_bytes // cost):
        raise _too_large(f"{most:,} bytes{purpose}", "max_bytes")
    return query


def _too_large(limit: str, key: str) -> HTTPException:
    return HTTPException(
        413,
        f"The request is over the limit of {limit}. Split it, or raise the server's serve.{key}.",
    )
