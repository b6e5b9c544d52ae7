"""A part's documents as batches of similar length."""

from collections.abc import Iterator

import numpy as np

from textclf.members.encoder.tokens import Encoded, TokenCutter
from textclf.members.epochs.stepping import Batch, Trainer
from textclf.members.epochs.validation import Validator
from textclf.shards.folder import Shards

_BATCHES_SORTED_TOGETHER = 50
_VALIDATION_BATCH = 32


class Batches:
    """Holds a part's token ids, which take four bytes each."""

    def __init__(self, shards: Shards, part: str, cutter: TokenCutter) -> None:
        self.texts = [cutter(document.text) for document in shards.documents(part)]
        self.lengths = np.array([len(text.ids) for text in self.texts], np.int32)
        self._truth = shards.truth(part).matrix

    def shuffled(self, size: int, seed: int, epoch: int) -> list[np.ndarray]:
        """Return each batch's rows, in an order that depends on the arguments alone."""
        rng = np.random.default_rng([seed, epoch])
        batches = []
        for window in _pieces(rng.permutation(len(self.texts)), size * _BATCHES_SORTED_TOGETHER):
            batches += _pieces(window[np.argsort(self.lengths[window], kind="stable")], size)
        return [batches[number] for number in rng.permutation(len(batches))]

    def batch(self, rows: np.ndarray) -> Batch:
        """Return the documents of these rows, which are in order of length."""
        ids = padded([self.texts[row] for row in rows])
        return Batch(ids, self.lengths[rows], self._truth[rows].toarray().astype(np.float32), rows)


class EncoderValidator(Validator):
    """Goes through the validation part from its shortest document to its longest."""

    def __init__(self, trainer: Trainer, shards: Shards, cutter: TokenCutter) -> None:
        super().__init__(trainer, shards)
        self.part = Batches(shards, "valid", cutter)

    def _batches(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        for rows in _pieces(np.argsort(self.part.lengths, kind="stable"), _VALIDATION_BATCH):
            batch = self.part.batch(rows)
            yield batch.ids, batch.lengths, rows


def padded(texts: list[Encoded]) -> np.ndarray:
    """Return int32[texts, time], padded on the right with 0."""
    ids = np.zeros((len(texts), max(len(text.ids) for text in texts)), np.int32)
    for row, text in zip(ids, texts, strict=True):
        row[: len(text.ids)] = text.ids
    return ids


def _pieces(rows: np.ndarray, size: int) -> list[np.ndarray]:
    return np.split(rows, range(size, len(rows), size))
