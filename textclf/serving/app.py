"""The routes."""

import asyncio
import hashlib
import hmac
from typing import Annotated, Any

import orjson
from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.responses import HTMLResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import ValidationError
from starlette.requests import ClientDisconnect

from textclf.config import ServeConfig
from textclf.corpus.document import Document
from textclf.model.classifier import Classifier
from textclf.serving.batcher import Batcher
from textclf.serving.schemas import Answer, Health, Labels, Query, Refusal
from textclf.system.pages import render

_EXPLAINING_COST = 50  # An explanation scores a text many times over, so less is taken.
_PLACE_CHARACTERS = 80
_EXAMPLE = 'Send JSON such as {"texts": ["My invoice is wrong"]}.'
_Credentials = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


def make_app(classifier: Classifier, name: str, token: str | None, limits: ServeConfig) -> FastAPI:
    """Return the service for one classifier. With a token, predicting needs it."""
    # FastAPI's own /docs pages load scripts from other hosts.
    app = FastAPI(title="textclf", version="1", docs_url=None, redoc_url=None)
    score, explaining = Batcher(classifier.predict_proba), asyncio.Lock()
    page = render("serving/playground.html", model=name, needs_token=bool(token))
    identity = _identity(classifier, name)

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
        rule = classifier.model.rule.overruled(query.top_k, query.threshold)
        stream = classifier.describe(documents, await score(query.texts), rule, query.explain)
        if query.explain:
            async with explaining:  # one at a time, and beside the plain requests
                predictions = await asyncio.to_thread(list, stream)
        else:
            predictions = list(stream)
        body = orjson.dumps({"predictions": predictions}, option=orjson.OPT_SERIALIZE_NUMPY)
        return Response(body, media_type="application/json")

    @app.get("/labels", dependencies=guards, responses={401: refusals[401]})
    async def labels() -> Labels:
        """List the labels, with the least score at which each is chosen."""
        return Labels(labels=classifier.labels, thresholds=classifier.thresholds.tolist())

    @app.get("/health")
    async def health() -> Health:
        """Tell which model is being served. This needs no token."""
        return identity

    @app.get("/", include_in_schema=False)
    async def playground() -> HTMLResponse:
        return HTMLResponse(page)

    return app


def _identity(classifier: Classifier, name: str) -> Health:
    """Describe the model, with a hash of all that an answer depends on."""
    model = classifier.model
    digest = hashlib.sha256(model.file_hashes.encode() + model.rule.thresholds.tobytes())
    runtimes = [member.runtime for member in model.members.values() if member.runtime]
    runtime = "+".join(runtimes) or "numpy"
    return Health(status="ok", model=name, model_sha256=digest.hexdigest(), runtime=runtime)


async def _query(request: Request, limits: ServeConfig) -> Query:
    """Read and check the body. FastAPI would hold all of it before any limit or token counted."""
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
        where = ".".join(map(str, fault["loc"]))[:_PLACE_CHARACTERS] or "The body"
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
