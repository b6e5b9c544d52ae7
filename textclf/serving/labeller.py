"""From a checked query to its predictions."""

import asyncio

from scipy.special import expit

from textclf.corpus.document import Document
from textclf.model.classifier import Classifier, Prediction
from textclf.model.explain import LogOdds
from textclf.serving.batcher import Batcher
from textclf.serving.metrics import Metrics
from textclf.serving.schemas import Query


class Labeller:
    """Answers many queries at once with one classifier. Use it from one event loop."""

    def __init__(self, classifier: Classifier, metrics: Metrics) -> None:
        self._classifier, self._metrics = classifier, metrics
        self._batcher = Batcher(classifier.log_odds)
        self._explaining = asyncio.Lock()  # Each explanation holds many copies of its text.

    async def __call__(self, query: Query) -> list[Prediction]:
        """Return one prediction for each text, in order."""
        ids = query.ids or [str(number + 1) for number in range(len(query.texts))]
        documents = list(map(Document, ids, query.texts))
        rule = self._classifier.model.rule.overruled(query.top_k, query.threshold)
        scores = expit(await self._batcher(query.texts))

        def describe(explained_by: LogOdds | None = None) -> list[Prediction]:
            return list(self._classifier.describe(documents, scores, rule, explained_by))

        if query.explain:
            async with self._explaining:
                predictions = await self._batcher.lend(describe)
        else:
            predictions = describe()
        self._metrics.add_predictions(query.texts, scores, predictions)
        return predictions
