"""What updates a network: its settings, the learning rate, and the steps of an epoch."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from textclf.errors import TextclfError
from textclf.members.base import Settings, key
from textclf.members.checkpoints import EpochTotals, Setup


@dataclass(frozen=True)
class Schedule(Settings):
    """How a network is trained."""

    epochs: int = key("train.epochs")
    batch_size: int = key("train.batch_size")
    learning_rate: float = key("train.learning_rate")
    warmup: float = key("train.warmup")
    rare_label_weight: float = key("train.rare_label_weight")
    patience: int = key("train.patience")
    precision: str = key("train.precision")
    max_batch_tokens: int = key("train.max_batch_tokens")
    lazy_adam: bool = key("train.lazy_adam")
    profile_steps: int = key("train.profile_steps")
    checkpoint_minutes: float = key("train.checkpoint_minutes")
    deterministic: bool = key("train.deterministic")


class Batch(NamedTuple):
    """Documents of similar length, as tensors or arrays."""

    ids: Any  # int32[batch, time], padded on the right with 0
    lengths: Any  # int32[batch], ascending and at least 1
    targets: Any  # float32[batch, labels]
    rows: Any  # int64[batch], in documents.parquet


class Feed(Protocol):
    """Some documents as batches."""

    documents: int
    steps: int  # in an epoch

    def epochs(self, seed: int, first: int, skipped: int = 0) -> Iterator[Iterator[Batch | None]]:
        """Yield each epoch's batches from the `first` on, less the `skipped` steps of that one."""


class Step(NamedTuple):
    """What one step did, over all workers."""

    loss: float  # for each document and label
    documents: int
    tokens: int
    is_last: bool  # some worker was told to stop

    @classmethod
    def of(cls, figures: Any) -> Self:
        """Read the four fields as numbers. From a tensor on a GPU, that waits for its step."""
        loss, documents, tokens, is_last = np.asarray(figures).tolist()
        return cls(loss, round(documents), round(tokens), bool(is_last))


class Exchange(Protocol):
    """Workers that can average gradients which are NumPy arrays."""

    workers: int
    rank: int

    def average(
        self, step: Step, dense: np.ndarray, ids: np.ndarray, rows: np.ndarray, vocabulary: int
    ) -> tuple[Step, np.ndarray, np.ndarray, np.ndarray]:
        """Return the same for all workers' documents together. An id may then occur repeatedly."""


class Learner(ABC):
    """Updates a network batch by batch. Dropout and the rate depend on the seed and step alone."""

    # Between two readings of the loss, the host prepares the next steps while a GPU works.
    steps_between_reads = 1

    def __init__(self, config: Schedule, total_steps: int) -> None:
        self.step = 0
        self.schedule = range(total_steps)  # the steps over which the rate rises and falls
        self._config = config

    @property
    @abstractmethod
    def setup(self) -> Setup:
        """What the arithmetic depends on."""

    @abstractmethod
    def state(self) -> dict[str, Any]:
        """Return everything that training changes, by name, as something that NumPy can read."""

    @abstractmethod
    def restore(self, name: str, value: np.ndarray) -> None:
        """Set one of the arrays that `state` names."""

    @abstractmethod
    def weights(self) -> dict[str, np.ndarray]:
        """Return the network's weights, which the next step may change."""

    @abstractmethod
    def logits(self, ids: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Return float32[batch, labels] for a batch, without dropout."""

    @abstractmethod
    def _take_step(self, batch: Batch | None, is_last: bool) -> Any:
        """Update the weights, together with any other workers. Return what `Step.of` reads."""

    def rate(self) -> float:
        """Return the next step's learning rate: a linear rise, then a linear fall to zero."""
        step, steps = self.step - self.schedule.start, len(self.schedule)
        warmup = self._config.warmup * steps
        rise, fall = (step + 1) / max(warmup, 1), (steps - step) / (steps - warmup)
        return self._config.learning_rate * min(rise, fall, 1)

    def train(self, batch: Batch | None, is_last: bool = False) -> Step:
        """Take one step. A worker that has run out of documents passes None."""
        [step] = self._read([self._start(batch, is_last)])
        return step

    def _start(self, batch: Batch | None, is_last: bool) -> Any:
        try:
            figures = self._take_step(batch, is_last)
        except MemoryError:
            raise TextclfError(
                "A batch does not fit in memory. Work through it in smaller parts with "
                f"train.max_batch_tokens={self._config.max_batch_tokens // 4}."
            ) from None
        self.step += 1
        return figures

    def _read(self, figures: list[Any]) -> list[Step]:
        """Return the latest steps, unless one has diverged."""
        steps = list(map(Step.of, figures))
        for number, step in enumerate(steps, self.step - len(steps) + 1):
            if not math.isfinite(step.loss):
                raise self.diverged(step.loss, number)
        return steps

    def diverged(self, loss: float, step: int) -> TextclfError:
        """Return the error for a loss that is no longer a number."""
        return TextclfError(
            f"The loss became {loss} at step {step:,}. Train a new run with a lower rate, such as "
            f"train.learning_rate={self._config.learning_rate / 10:g}."
        )

    def epoch(
        self,
        batches: Iterable[Batch | None],
        after_step: Callable[[Step], None],
        tally: EpochTotals | None = None,
        must_stop: Callable[[], object] = lambda: False,
    ) -> EpochTotals:
        """Train on `batches`, keeping `tally` up to date for each call of `after_step`.

        Those calls come in bursts of `steps_between_reads`, of which the last has the learner's
        present step. Only then does it stop, so all workers stop together.
        """
        tally = tally or EpochTotals()
        start = time.perf_counter() - tally.seconds
        for figures in self._bursts(batches, tally, must_stop):
            steps = self._read(figures)
            tally.seconds = time.perf_counter() - start
            for step in steps:
                tally.documents += step.documents
                tally.tokens += step.tokens
                tally.loss_sum += step.loss * step.documents
                after_step(step)
            if steps[-1].is_last:
                break
        return tally

    def _bursts(
        self, batches: Iterable[Batch | None], tally: EpochTotals, must_stop: Callable[[], object]
    ) -> Iterator[list[Any]]:
        figures, asked = [], time.perf_counter()
        for batch in batches:
            tally.waiting_seconds += time.perf_counter() - asked
            figures.append(self._start(batch, bool(must_stop())))
            if self.step % self.steps_between_reads == 0:
                yield figures
                figures = []
            asked = time.perf_counter()
        if figures:
            yield figures


def true_label_weights(frequencies: np.ndarray, config: Schedule) -> np.ndarray:
    """Return what each label counts in the loss where it is true. Where it is false, that is 1."""
    return np.maximum((1 - frequencies) / frequencies, 1) ** config.rare_label_weight
