"""One loaded model with all that the routes say of it, and its replacement by a newer one."""

import asyncio
import hashlib
from collections.abc import Callable, Iterator

from textclf.corpus.feature_columns import FeatureColumns
from textclf.errors import TextclfError
from textclf.model.bundle import Bundle
from textclf.model.classifier import Classifier
from textclf.serving.batcher import QueryLabeller
from textclf.serving.metrics import DriftWatch, ServerMetrics, WriteLog, now
from textclf.serving.schemas import FeatureColumn, Health, Labels
from textclf.system.sheets import json_line
from textclf.text.texts import Texts

_WARM_UP = ["The first batch is slow, and no client should get it."] * 200


class Service:
    """A request keeps the one that it began with, so no answer mixes two models."""

    def __init__(self, bundle: Bundle, name: str, metrics: ServerMetrics) -> None:
        classifier, self.drift = Classifier(bundle.model), DriftWatch(bundle)
        classifier.predict(Texts.of(_WARM_UP).with_columns(bundle.model.feature_columns))
        self.label = QueryLabeller(bundle.model, metrics, self.drift)
        self.identity, self.labels = _identity(bundle, name), _labels(classifier)
        self.headers = {"Model-SHA256": self.identity.model_sha256, "Cache-Control": "no-store"}


class Reloader:
    """Holds the service in use. Use it from one event loop."""

    def __init__(
        self, load: Callable[[], Service], metrics: ServerMetrics, write: WriteLog
    ) -> None:
        self._load, self._metrics, self._write = load, metrics, write
        self.service = load()
        self._wishes = asyncio.Event()

    def ask(self) -> None:
        """Have the model loaded again. Asked while it loads, it will load once more."""
        self._wishes.set()

    async def run(self) -> None:
        """Load on another thread whenever asked, and keep the old model if the new one fails."""
        while await self._wishes.wait():
            self._wishes.clear()
            line = {"event": "reloaded"}
            try:
                self.service = await asyncio.to_thread(self._load)
            except Exception as error:  # Whatever is wrong with it, the old model still works.
                is_explained = isinstance(error, TextclfError | OSError)
                line = {
                    "event": "reload failed",
                    "reason": str(error) if is_explained else repr(error),
                }
            self._metrics.add_reload(has_failed="reason" in line)
            serving = {"model_sha256": self.service.identity.model_sha256}
            if not self._write(json_line({"time": now(), **line, **serving}).decode().strip()):
                self._metrics.lost_log_lines.inc()


def _columns(table: FeatureColumns) -> Iterator[FeatureColumn]:
    for column in table.columns:
        values = table.known_values.get(column.name, [])
        example = column.example or next(iter(values), "")
        yield FeatureColumn(name=column.name, kind=column.kind, example=example, values=values)


def _labels(classifier: Classifier) -> Labels:
    rule, table = classifier.model.rule, classifier.model.table
    return Labels(
        labels=classifier.labels,
        thresholds=classifier.thresholds.tolist(),
        chooses_one=rule.structure.is_single,
        min_labels=rule.min_labels,
        max_labels=rule.max_labels,
        feature_columns=classifier.model.feature_columns,
        columns=list(_columns(table)) if table else [],
    )


def _identity(bundle: Bundle, name: str) -> Health:
    """Describe the model, with a hash of all that an answer depends on."""
    model = bundle.model
    digest = hashlib.sha256(bundle.file_hashes.encode() + model.rule.thresholds.tobytes())
    if bundle.policy.has_constraints or bundle.policy.review:
        digest.update(bundle.policy.model_dump_json().encode())
    runtimes = [member.runtime for member in model.members.values() if member.runtime]
    runtime = "+".join(runtimes) or "numpy"
    return Health(status="ok", model=name, model_sha256=digest.hexdigest(), runtime=runtime)
