"""The routes."""

from collections.abc import Callable
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse, PlainTextResponse
from starlette.routing import Route

from textclf.config import ServeConfig
from textclf.model.bundle import Bundle
from textclf.serving.admission import Queue, read_query, token_guards, while_connected
from textclf.serving.hosts import HostCheck
from textclf.serving.metrics import CONTENT_TYPE, TEXT_COUNT, RequestLog, ServerMetrics, WriteLog
from textclf.serving.reference import reference_page
from textclf.serving.schemas import Answer, Health, Labels, Query, Refusal
from textclf.serving.service import Reloader, Service
from textclf.system.pages import render
from textclf.system.sheets import json_line

_JSON = "application/json"


def make_app(
    load: Callable[[], Bundle],
    name: str,
    token: str | None,
    limits: ServeConfig,
    write_log: WriteLog,
) -> tuple[FastAPI, Reloader]:
    """Return the service for the model that `load` reads, and what has it read again.

    With a token, all but /health and the page need it.
    """
    # FastAPI's own /docs pages load scripts from other hosts.
    app, queue = FastAPI(title="textclf", version="1", docs_url=None, redoc_url=None), Queue(limits)
    metrics = ServerMetrics(queue)
    current = Reloader(lambda: Service(load(), name, metrics), metrics, write_log)
    page = render("serving/playground.html", ["client.js"], model=name, needs_token=bool(token))

    guards = token_guards(token)
    refusals: dict[int | str, Any] = {c: {"model": Refusal} for c in (401, 403, 408, 413, 422, 503)}
    guarded: dict[str, Any] = {"dependencies": guards, "responses": {401: refusals[401]}}
    content = {_JSON: {"schema": Query.model_json_schema()}}

    @app.post(
        "/predict",
        response_model=Answer,
        dependencies=guards,
        responses=refusals,
        openapi_extra={"requestBody": {"required": True, "content": content}},
    )
    async def predict(request: Request) -> Response:
        """Label a batch of texts. There is one prediction for each, in order."""
        query, cost = await read_query(request, limits)
        request.scope[TEXT_COUNT] = len(query.texts)
        service = current.service
        with queue.holding(query, cost):
            predictions = await while_connected(request, service.label(query))
        return Response(json_line({"predictions": predictions}), 200, service.headers, _JSON)

    @app.get("/labels", response_model=Labels, **guarded)
    async def labels() -> Response:
        """List the labels, with the least score at which each is chosen."""
        return Response(
            json_line(current.service.labels.model_dump()), 200, current.service.headers, _JSON
        )

    @app.get("/metrics", response_class=PlainTextResponse, **guarded)
    async def prometheus_metrics() -> Response:
        """Give Prometheus the requests, latency, queue, label mix and drift."""
        return Response(metrics.page(current.service.drift), media_type=CONTENT_TYPE)

    @app.head("/health", include_in_schema=False)
    @app.get("/health")
    async def health() -> Health:
        """Tell which model is being served. This needs no token."""
        return current.service.identity

    @app.get("/", include_in_schema=False)
    async def playground() -> HTMLResponse:
        return HTMLResponse(page, headers={"Cache-Control": "no-store"})

    @app.get("/docs", include_in_schema=False)
    async def reference() -> HTMLResponse:
        return HTMLResponse(reference_page(app.openapi(), needs_token=bool(token)))

    routes = frozenset(route.path for route in app.routes if isinstance(route, Route))
    app.add_middleware(HostCheck, limits)
    app.add_middleware(RequestLog, metrics, routes, write_log)
    return app, current
