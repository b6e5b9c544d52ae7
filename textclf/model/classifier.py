"""Raw text in, scores and labels out. The network's logits come from a function handed in."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from textclf.corpus.document import Document, chunked
from textclf.errors import ConfigError, DataError
from textclf.members.lstm.weights import ATTENTION_CELLS
from textclf.model.explain import Word, explain
from textclf.model.model import MAIN, Model
from textclf.scoring.blend import BASELINE, NETWORK
from textclf.scoring.metrics import top_labels
from textclf.scoring.scores import BLOCK_CELLS

Logits = Callable[[np.ndarray, np.ndarray], np.ndarray]
Record = dict[str, Any]  # one document's prediction

_BATCH_DOCUMENTS = 256
_BATCH_TOKENS = 32_768
_CHUNK_DOCUMENTS = 4096
_CHUNK_CHARACTERS = 2_000_000
_SCORES_SHOWN = 20


class Choice(NamedTuple):
    """How labels are chosen. With both a count and a threshold, a label must pass both."""

    top_k: int | None = None
    threshold: float | np.ndarray | None = None  # instead of the model's own
    explain: bool = False


class Classifier:
    """What `textclf.load` returns."""

    def __init__(self, model: Model, logits: Logits) -> None:
        self.model = model
        self._logits = logits

    @property
    def labels(self) -> list[str]:
        """The label names, in the order of `predict_proba`'s columns."""
        return self.model.labels

    @property
    def thresholds(self) -> np.ndarray:
        """float[labels]. A label is chosen where its score is at least its threshold."""
        return self.model.heads[MAIN].thresholds

    def predict(self, texts: Iterable[str], *, top_k: int | None = None) -> list[list[str]]:
        """Return each text's labels, the surest first; with `top_k`, that many."""
        if top_k is not None and top_k < 1:
            raise ConfigError(f"top_k={top_k} is not possible: it must be 1 or more.")
        return [record["labels"] for record in self.records(as_documents(texts), Choice(top_k))]

    def explain(self, text: str) -> dict[str, list[Word]]:
        """Return the words that drove each chosen label, or the best label if none is chosen."""
        return next(self.records(as_documents([text]), Choice(explain=True)))["explanations"]

    def predict_proba(self, texts: Iterable[str]) -> np.ndarray:
        """Return float32[texts, labels] from 0 to 1."""
        blocks = [scores for _, scores in self.blocks(as_documents(texts))]
        return np.concatenate([np.empty((0, len(self.labels)), np.float32), *blocks])

    def records(self, documents: Iterable[Document], choice: Choice) -> Iterator[Record]:
        for chunk, scores in self.blocks(documents):
            yield from self.describe(chunk, scores, choice)

    def describe(
        self, documents: Sequence[Document], scores: np.ndarray, choice: Choice
    ) -> Iterator[Record]:
        """Stream the id, the chosen labels, and the scores of those and of the top 20."""
        least = choice.threshold
        if least is None:
            least = 0 if choice.top_k else self.thresholds
        tops = top_labels(scores, _SCORES_SHOWN).tolist()
        for document, row, top in zip(documents, scores, tops, strict=True):
            passed = np.flatnonzero(row >= least)
            chosen = passed[np.argsort(-row[passed], kind="stable")][: choice.top_k].tolist()
            record: Record = {
                "id": document.id,
                "labels": [self.labels[label] for label in chosen],
                "scores": {self.labels[label]: row[label] for label in top + chosen},
            }
            if choice.explain:
                explained = chosen or top[:1]
                words = explain(document.text, explained, self._log_odds)
                names = [self.labels[label] for label in explained]
                record["explanations"] = dict(zip(names, words, strict=True))
            yield record

    def _log_odds(self, texts: Iterable[str]) -> np.ndarray:
        blend = self.model.heads[MAIN].blend
        return np.concatenate([blend.log_odds(m) for _, m in self.members(as_documents(texts))])

    def blocks(self, documents: Iterable[Document]) -> Iterator[tuple[list[Document], np.ndarray]]:
        """Stream documents with their scores, in order and in bounded memory."""
        for chunk, logits in self.members(documents):
            yield chunk, self.model.heads[MAIN].blend(logits)

    def members(
        self, documents: Iterable[Document]
    ) -> Iterator[tuple[list[Document], dict[str, np.ndarray]]]:
        """Stream documents with the network's logits and the baseline's."""
        for chunk in in_chunks(documents, len(self.labels)):
            texts = [document.text for document in chunk]
            logits = {NETWORK: self._network(self.model.tokenizer.encode(texts))}
            if self.model.linear:
                logits[BASELINE] = self.model.linear.margins(texts)
            yield chunk, logits

    def _network(self, encoded: Sequence[np.ndarray]) -> np.ndarray:
        """Run batches of similar length, longest first, and put the rows back in order."""
        lengths = np.array([len(ids) for ids in encoded], np.int32)
        waiting = np.argsort(-lengths, kind="stable")
        logits = np.empty((len(encoded), len(self.labels)), np.float32)
        room = _BATCH_TOKENS
        if self.model.config.pooling == "attention":
            room = min(room, ATTENTION_CELLS // len(self.labels))
        while len(waiting):
            longest = lengths[waiting[0]]
            size = min(_BATCH_DOCUMENTS, max(room // longest, 1))
            rows, waiting = waiting[:size], waiting[size:]
            ids = np.zeros((len(rows), longest), np.int32)
            ids[np.arange(longest) < lengths[rows, None]] = np.concatenate(
                [encoded[r] for r in rows]
            )
            logits[rows] = self._logits(ids, lengths[rows])
        return logits


def in_chunks(documents: Iterable[Document], labels: int) -> Iterator[list[Document]]:
    """Group documents so that neither their texts nor their scores take much memory."""
    most = min(_CHUNK_DOCUMENTS, max(BLOCK_CELLS // labels, 1))
    return chunked(documents, most, _CHUNK_CHARACTERS)


def as_documents(texts: Iterable[str]) -> Iterator[Document]:
    if isinstance(texts, str | bytes):
        raise DataError("Expected several texts and got one. Pass it in a list: predict([text]).")
    if getattr(texts, "ndim", 1) != 1:
        raise DataError("Expected texts and got a table. Pass its one column: table['text'].")
    for number, text in enumerate(texts):
        if not isinstance(text, str):
            raise DataError(f"texts[{number}] is {text!r:.40}, not a string. Pass '' for no text.")
        yield Document(str(number + 1), text)
