"""The training step on a CPU."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from textclf.members.checkpoints import Setup
from textclf.members.epochs.learner import (
    Batch,
    Exchange,
    Learner,
    Schedule,
    Step,
    true_label_weights,
)
from textclf.members.lstm.native import add_gradients, apply_adam
from textclf.members.lstm.native.network import NativeNetwork
from textclf.members.lstm.native.parameters import Parameters
from textclf.members.lstm.native.records import (
    GROUP,
    NO_GRADIENT,
    ROWS_A_TASK,
    TOKEN_BLOCKS,
    TOKENS,
    Dropout,
    Update,
)
from textclf.members.lstm.native.workspace import Workspace, checked_batch
from textclf.members.lstm.weights import ADAM_BETA_1, ADAM_BETA_2, Architecture, Weights
from textclf.native.arrays import zeros
from textclf.native.threads import Threads, new_board

_PREFIXES = ("", "m/", "v/")  # of the names of the weights, and of Adam's two moments
_EMBEDDING = "embedding"


class EmbeddingGradient(NamedTuple):
    """The gradient of the rows that a batch used."""

    ids: np.ndarray  # int32[rows]
    rows: np.ndarray  # float32[rows, padded width]

    def merge_rows(self) -> "EmbeddingGradient":
        """Return the same with the rows of each id added up."""
        ids, places = np.unique(self.ids, return_inverse=True)
        entries = np.ones(len(places), np.float32), (places, np.arange(len(places)))
        return EmbeddingGradient(ids, sparse.csr_array(entries) @ self.rows)


class NativeLearner(Learner):
    """Trains with compiled code. The result does not depend on the number of cores."""

    def __init__(
        self,
        model: Architecture,
        weights: Weights,
        config: Schedule,
        frequencies: np.ndarray,
        total_steps: int,
        seed: int,
        precision: str,
        cores: int,
        exchange: Exchange | None = None,
    ) -> None:
        super().__init__(config, total_steps)
        self._model, self._seed, self._precision, self._exchange = model, seed, precision, exchange
        self._labels, self._threads = len(frequencies), Threads(cores)
        self.gradient = Parameters(model, self._labels)  # of all but the embedding
        shape = self.gradient.shape
        self._dense = {prefix: Parameters(model, self._labels) for prefix in _PREFIXES}
        self._tables = {p: zeros((len(weights[_EMBEDDING]), shape.width)) for p in _PREFIXES}
        label_weights = zeros((2, shape.labels))
        label_weights[0, : self._labels] = 1
        label_weights[1, : self._labels] = true_label_weights(frequencies, config)
        table, dense = self._tables[""], self._dense[""]
        self._workspace = Workspace(table, dense, cores, precision, self.gradient, label_weights)
        self._network = NativeNetwork(table, dense, self._labels, self._threads)
        for name, value in weights.items():
            self.restore(name, value)

    @property
    def setup(self) -> Setup:
        """What the arithmetic depends on."""
        workers = self._exchange.workers if self._exchange else 1
        return Setup(
            kernel="native",
            precision=self._precision,
            threads=self._threads.count,
            workers=workers,
            devices=1,
        )

    def state(self) -> dict[str, np.ndarray]:
        """Return the weights under their names, and their moments under m/NAME and v/NAME."""
        return {p + name: value for p in _PREFIXES for name, value in self._named(p).items()}

    def weights(self) -> Weights:
        """Return the weights. The embedding is a view, which the next step changes."""
        return self._named("")

    def restore(self, name: str, value: np.ndarray) -> None:
        """Set one of the arrays that `state` names."""
        prefix = name[: name.find("/") + 1]
        name = name.removeprefix(prefix)
        if name == _EMBEDDING:
            self._tables[prefix][:, : self._model.embedding_size] = value
        else:
            self._dense[prefix].assign(name, value)
        self._network.note_new_weights()

    def logits(self, ids: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Score a batch in float32, whatever the precision of training."""
        return self._network.logits(ids, lengths)

    def compute_gradients(self, batch: Batch) -> tuple[float, EmbeddingGradient]:
        """Return the mean loss and the embedding's gradient, and set `self.gradient` for the rest.

        A batch of too many tokens is worked through in parts, which leaves the sum the same.
        """
        ids, lengths = checked_batch(batch.ids, batch.lengths)
        targets, dropout = np.asarray(batch.targets), self._dropout()
        self.gradient.flat.fill(0)
        parts = list(self._parts(lengths))
        loss, gradients = 0.0, []
        for rows in parts:
            part_loss, gradient = self._add_gradients(ids, lengths, targets, rows, dropout)
            if len(parts) == 1:
                return part_loss, gradient
            loss += part_loss
            gradients.append((gradient.ids.copy(), gradient.rows.copy()))
        return loss, EmbeddingGradient(
            *map(np.concatenate, zip(*gradients, strict=True))
        ).merge_rows()

    def _take_step(self, batch: Batch | None, is_last: bool) -> Step:
        if batch:
            loss, embedding = self.compute_gradients(batch)
            step = Step(loss, len(batch.lengths), int(np.sum(batch.lengths)), is_last)
        else:
            self.gradient.flat.fill(0)
            embedding = EmbeddingGradient(zeros(0, np.int32), self._tables[""][:0])
            step = Step(0.0, 0, 0, is_last)
        if self._exchange:
            step, self.gradient.flat[:], ids, rows = self._exchange.average(
                step, self.gradient.flat, *embedding, len(self._tables[""])
            )
            embedding = EmbeddingGradient(ids, rows).merge_rows()
        self._apply(embedding)
        return step

    def _parts(self, lengths: np.ndarray) -> Iterator[np.ndarray]:
        """Yield a batch's rows, the longest first, in parts of at most `max_batch_tokens`."""
        waiting = np.argsort(-lengths, kind="stable")
        while len(waiting):
            size = max(self._config.max_batch_tokens // int(lengths[waiting[0]]), 1)
            if GROUP < size < len(waiting):
                size -= size % GROUP
            yield waiting[:size]
            waiting = waiting[size:]

    def _add_gradients(
        self,
        ids: np.ndarray,
        lengths: np.ndarray,
        targets: np.ndarray,
        rows: np.ndarray,
        dropout: Dropout,
    ) -> tuple[float, EmbeddingGradient]:
        """Work through some of a batch's rows. The embedding's gradient is a view of scratch."""
        space, documents = self._workspace, len(rows)
        groups = space.load(ids, lengths, rows)
        tasks, plan, batch = space.tasks, space.plan, space.batch
        batch.targets[:documents, : self._labels] = targets[rows]
        tokens, blocks = plan.counts[TOKENS], plan.counts[TOKEN_BLOCKS]
        gathering = len(tasks.gather) + blocks + self.gradient.shape.features // GROUP
        board = new_board(len(tasks.pack), blocks, groups, gathering, len(tasks.kernel))
        scale = 1 / (len(lengths) * self._labels)

        def work(thread: int) -> None:
            shared, scratch = (board, tasks, space.network, plan, batch), space.scratches[thread]
            add_gradients(*shared, scratch, dropout, scale)

        self._threads.run(work)
        self.gradient.bias += batch.d_bias[:blocks].sum(axis=0)
        self.gradient.output_bias += batch.logits[:documents].sum(axis=0)
        loss = float(batch.losses[:documents].sum())
        return loss, EmbeddingGradient(plan.tokens[:tokens], batch.d_vectors[:tokens])

    def _apply(self, embedding: EmbeddingGradient) -> None:
        """Update the weights. Lazy Adam leaves alone the rows that the batch did not use."""
        rows, sources = embedding.ids, np.arange(len(embedding.ids), dtype=np.int32)
        if not self._config.lazy_adam:
            rows = np.arange(len(self._tables[""]), dtype=np.int32)
            sources, used = np.full(len(rows), NO_GRADIENT, np.int32), sources
            sources[embedding.ids] = used
        all_rows = np.arange(len(self.gradient.flat), dtype=np.int32)
        weights, first, second = (dense.flat for dense in self._dense.values())
        table, table_first, table_second = self._tables.values()
        updates = (
            Update(table, table_first, table_second, rows, embedding.rows, sources),
            Update(weights, first, second, all_rows, self.gradient.flat, all_rows),
        )
        board = new_board(*(math.ceil(len(update.rows) / ROWS_A_TASK) for update in updates))
        rate = corrected_rate(self.rate(), self.step + 1)
        self._threads.run(lambda _: apply_adam(board, updates, rate))
        self._network.note_new_weights()

    def _dropout(self) -> Dropout:
        rank = self._exchange.rank if self._exchange else 0
        [seed] = np.random.SeedSequence([self._seed, rank, self.step]).generate_state(1, np.uint64)
        rates = self._model.word_dropout, self._model.embedding_dropout, self._model.dropout
        return Dropout(int(seed) >> 1, *map(float, rates))

    def _named(self, prefix: str) -> dict[str, np.ndarray]:
        table = self._tables[prefix][:, : self._model.embedding_size]
        return {_EMBEDDING: table, **self._dense[prefix].named()}


def corrected_rate(rate: float, step: int) -> float:
    """Return the rate for a step, counted from 1, corrected for moments that start at zero."""
    return rate * math.sqrt(1 - ADAM_BETA_2**step) / (1 - ADAM_BETA_1**step)
