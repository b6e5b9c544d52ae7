"""Raw text in, scores and labels out. The network's logits come from a function handed in."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from textclf.corpus.document import Document, chunked
from textclf.errors import DataError
from textclf.inference.model import MAIN, Model
from textclf.inference.weights import ATTENTION_CELLS
from textclf.scoring.blend import BASELINE, NETWORK
from textclf.scoring.metrics import top_labels
from textclf.scoring.scores import BLOCK_CELLS

Logits = Callable[[np.ndarray, np.ndarray], np.ndarray]

_BATCH_DOCUMENTS = 256
_BATCH_TOKENS = 32_768
_CHUNK_DOCUMENTS = 4096
_CHUNK_CHARACTERS = 2_000_000
_SCORES_SHOWN = 20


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

    def predict(self, texts: Iterable[str]) -> list[list[str]]:
        """Return each text's labels, the surest first."""
        return [record["labels"] for record in self.records(_as_documents(texts))]

    def predict_proba(self, texts: Iterable[str]) -> np.ndarray:
        """Return float32[texts, labels] from 0 to 1."""
        blocks = [scores for _, scores in self.blocks(_as_documents(texts))]
        return np.concatenate([np.empty((0, len(self.labels)), np.float32), *blocks])

    def records(self, documents: Iterable[Document]) -> Iterator[dict[str, Any]]:
        """Stream the id, the chosen labels, and the scores of those and of the top 20."""
        for chunk, scores in self.blocks(documents):
            tops = top_labels(scores, _SCORES_SHOWN).tolist()
            for document, row, top in zip(chunk, scores, tops, strict=True):
                chosen = np.flatnonzero(row >= self.thresholds)
                chosen = chosen[np.argsort(-row[chosen], kind="stable")].tolist()
                yield {
                    "id": document.id,
                    "labels": [self.labels[label] for label in chosen],
                    "scores": {self.labels[label]: row[label] for label in top + chosen},
                }

    def blocks(self, documents: Iterable[Document]) -> Iterator[tuple[list[Document], np.ndarray]]:
        """Stream documents with their scores, in order and in bounded memory."""
        for chunk, logits in self.members(documents):
            yield chunk, self.model.heads[MAIN].blend(logits)

    def members(
        self, documents: Iterable[Document]
    ) -> Iterator[tuple[list[Document], dict[str, np.ndarray]]]:
        """Stream documents with the network's logits and the baseline's."""
        most = min(_CHUNK_DOCUMENTS, max(BLOCK_CELLS // len(self.labels), 1))
        for chunk in chunked(documents, most, _CHUNK_CHARACTERS):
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


def _as_documents(texts: Iterable[str]) -> Iterator[Document]:
    if isinstance(texts, str | bytes):
        raise DataError("Expected several texts and got one. Pass it in a list: predict([text]).")
    for number, text in enumerate(texts):
        if not isinstance(text, str):
            raise DataError(f"texts[{number}] is {text!r:.40}, not a string. Pass '' for no text.")
        yield Document(str(number), text)
