"""Raw text in, scores and labels out."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NotRequired, TypedDict

import numpy as np

from textclf.corpus.document import Document
from textclf.errors import ConfigError, DataError
from textclf.members.scoring import in_chunks
from textclf.model.decision import DecisionRule
from textclf.model.explain import Word, explain
from textclf.model.model import Model
from textclf.scoring.metrics import top_labels

_SCORES_SHOWN = 20


class Prediction(TypedDict):
    """The answer for one document."""

    id: str
    labels: list[str]  # the chosen ones, the surest first
    scores: dict[str, float]  # of those and of the top 20
    explanations: NotRequired[dict[str, list[Word]]]


class Classifier:
    """A model that is ready to label texts. `textclf.load` returns one."""

    def __init__(self, model: Model) -> None:
        model.prepare()
        self.model = model

    @property
    def labels(self) -> list[str]:
        """The label names, in the order of `predict_proba`'s columns."""
        return self.model.labels

    @property
    def thresholds(self) -> np.ndarray:
        """float[labels]. A label is chosen from this score up, unless the model chooses one."""
        return self.model.rule.thresholds

    def predict(self, texts: Iterable[str], *, top_k: int | None = None) -> list[list[str]]:
        """Return each text's labels, the surest first; with `top_k`, that many."""
        if top_k is not None and top_k < 1:
            raise ConfigError(f"top_k={top_k} is not possible: it must be 1 or more.")
        rule = self.model.rule.overruled(top_k)
        return [
            [self.labels[label] for label in chosen]
            for _, scores in self._scored(as_documents(texts))
            for chosen in rule.choose(scores)
        ]

    def explain(self, text: str) -> dict[str, list[Word]]:
        """Return the words that drove each chosen label, or the best label if none is chosen."""
        [prediction] = self.predictions(as_documents([text]), self.model.rule, explained=True)
        return prediction["explanations"]

    def predict_proba(self, texts: Iterable[str]) -> np.ndarray:
        """Return float32[texts, labels] from 0 to 1."""
        blocks = [scores for _, scores in self._scored(as_documents(texts))]
        return np.concatenate([np.empty((0, len(self.labels)), np.float32), *blocks])

    def predictions(
        self, documents: Iterable[Document], rule: DecisionRule, explained: bool
    ) -> Iterator[Prediction]:
        """Stream a prediction for each document, in order and in bounded memory."""
        for chunk, scores in self._scored(documents):
            yield from self.describe(chunk, scores, rule, explained)

    def describe(
        self, documents: Sequence[Document], scores: np.ndarray, rule: DecisionRule, explained: bool
    ) -> Iterator[Prediction]:
        """Stream the predictions for documents whose scores are known already."""
        tops = top_labels(scores, _SCORES_SHOWN).tolist()
        choices = rule.choose(scores)
        for document, row, top, chosen in zip(documents, scores, tops, choices, strict=True):
            prediction = Prediction(
                id=document.id,
                labels=[self.labels[label] for label in chosen],
                scores={self.labels[label]: row[label] for label in top + chosen},
            )
            if explained:
                subjects = chosen or top[:1]
                words = explain(document.text, subjects, self._log_odds)
                names = [self.labels[label] for label in subjects]
                prediction["explanations"] = dict(zip(names, words, strict=True))
            yield prediction

    def _scored(self, documents: Iterable[Document]) -> Iterator[tuple[list[Document], np.ndarray]]:
        for chunk in in_chunks(documents, len(self.labels)):
            yield chunk, self.model.blend(self.model.logits([document.text for document in chunk]))

    def _log_odds(self, texts: Iterable[str]) -> np.ndarray:
        chunks = in_chunks(as_documents(texts), len(self.labels))
        logits = (self.model.logits([document.text for document in chunk]) for chunk in chunks)
        return np.concatenate([self.model.blend.log_odds(block) for block in logits])


def as_documents(texts: Iterable[str]) -> Iterator[Document]:
    """Check what a program passed as texts, and number them from 1."""
    if isinstance(texts, str | bytes):
        raise DataError("Expected several texts and got one. Pass it in a list: predict([text]).")
    if getattr(texts, "ndim", 1) != 1:
        raise DataError("Expected texts and got a table. Pass its one column: table['text'].")
    for number, text in enumerate(texts):
        if not isinstance(text, str):
            raise DataError(f"texts[{number}] is {text!r:.40}, not a string. Pass '' for no text.")
        yield Document(str(number + 1), text)
