"""What the server tells of itself: the figures at /metrics, and a log line for each request."""

import collections
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from http import HTTPMethod, HTTPStatus

import orjson
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from textclf.model.answers import Prediction
from textclf.model.bundle import Bundle
from textclf.model.drift import DriftMonitor, Reading
from textclf.scoring.scores import Scores
from textclf.serving.admission import Queue
from textclf.system import log
from textclf.text.texts import Texts

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)
_DRIFT_MEMORY = 1000  # documents
_DRIFT_BATCH = 32  # Measuring each text as it comes would slow the smallest requests.
TEXT_COUNT = "textclf.texts"  # the key under which a route leaves that in the request's scope
_OTHER = "other"
# Writes a line, unless that would hold the server up, and tells whether it did.
WriteLog = Callable[[str], bool]


def now() -> str:
    """Return the time for a line of the log."""
    return datetime.now(UTC).isoformat(timespec="milliseconds")


class DriftWatch:
    """Measures the texts that one model labels, a few at a time."""

    def __init__(self, bundle: Bundle) -> None:
        self._monitor = DriftMonitor(bundle, _DRIFT_MEMORY)
        self._texts: list[str] = []
        self._scores: list[Scores] = []

    def add(self, texts: Sequence[str], scores: Scores) -> None:
        """Take in one answer."""
        if texts:
            self._texts += texts
            self._scores.append(scores)
        if len(self._texts) >= _DRIFT_BATCH:
            self._measure()

    def readings(self) -> dict[str, Reading]:
        """Return each measure, for all texts so far."""
        self._measure()
        return self._monitor.readings()

    def _measure(self) -> None:
        if self._texts:
            self._monitor.add(Texts.of(self._texts), Scores.concatenate(self._scores))
            self._texts, self._scores = [], []


class ServerMetrics:
    """Counts requests and predictions. Use it from one event loop."""

    def __init__(self, queue: Queue) -> None:
        self._registry = CollectorRegistry()
        self._requests = self._counter("requests", "Requests that have ended.", "route", "status")
        self._seconds = Histogram(
            "textclf_request_seconds",
            "From a request's headers to its answer.",
            ["route"],
            buckets=_SECONDS,
            registry=self._registry,
        )
        self._documents = self._counter("documents", "Texts labelled.")
        self._empty = self._counter("empty_documents", "Texts that got no label.")
        self._flagged = self._counter("review_documents", "Texts flagged for review.")
        self._labels = self._counter("labels", "Times that each label was chosen.", "label")
        self.lost_log_lines = self._counter("lost_log_lines", "Lines that nothing was reading.")
        self._gauge("queue_requests", "Requests that wait.").set_function(lambda: queue.requests)
        self._gauge("queue_texts", "Texts in those requests.").set_function(lambda: queue.texts)
        self._reloads = self._counter("reloads", "Times that SIGHUP was followed.", "outcome")
        self._is_stale = self._gauge("reload_failed", "1 while the last reload has failed.")
        self._seen = self._gauge("drift_seen", "A measure of the latest texts.", "measure")
        self._usual = self._gauge("drift_usual", "The same of the validation part.", "measure")
        self._drifted = self._gauge("drift_detected", "1 if the two differ clearly.", "measure")

    def add_request(self, route: str, status: int, seconds: float) -> None:
        """Count a request that has ended."""
        self._requests.labels(route, status).inc()
        self._seconds.labels(route).observe(seconds)

    def add_reload(self, has_failed: bool) -> None:
        """Count an attempt to load the model again."""
        self._reloads.labels("failed" if has_failed else "loaded").inc()
        self._is_stale.set(has_failed)

    def add_predictions(self, predictions: Sequence[Prediction]) -> None:
        """Count one answer."""
        self._documents.inc(len(predictions))
        self._empty.inc(sum(not found["labels"] for found in predictions))
        self._flagged.inc(sum(found.get("review", False) for found in predictions))
        chosen = collections.Counter(label for found in predictions for label in found["labels"])
        for label, count in chosen.items():
            self._labels.labels(log.inert(label)).inc(count)

    def page(self, drift: DriftWatch) -> bytes:
        """Return all figures in Prometheus' text format."""
        for gauge in (self._seen, self._usual, self._drifted):
            gauge.clear()  # of an earlier model's
        for measure, reading in drift.readings().items():
            self._seen.labels(measure).set(reading.seen)
            self._usual.labels(measure).set(reading.usual)
            self._drifted.labels(measure).set(reading.has_drifted)
        return generate_latest(self._registry)

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(f"textclf_{name}", meaning, labels, registry=self._registry)

    def _gauge(self, name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(f"textclf_{name}", meaning, labels, registry=self._registry)


class RequestLog:
    """ASGI middleware that times, counts and logs each request, but nothing that a client wrote."""

    def __init__(
        self, app: ASGIApp, metrics: ServerMetrics, routes: frozenset[str], write: WriteLog
    ) -> None:
        self._write = write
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
            "time": now(),
            "method": scope["method"] if scope["method"] in HTTPMethod.__members__ else _OTHER,
            "route": route,
            "status": status,
            "texts": scope.get(TEXT_COUNT, 0),
            "milliseconds": round(1000 * seconds, 1),
        }
        if not self._write(orjson.dumps(entry).decode()):
            self._metrics.lost_log_lines.inc()
