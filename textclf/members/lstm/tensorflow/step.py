"""The training step on one device or many, and one epoch of steps."""

import math
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from textclf.config import TrainConfig
from textclf.errors import TextclfError
from textclf.members.checkpoints import Tally
from textclf.members.lstm.tensorflow.network import IDS, LENGTHS, Network, take_slice
from textclf.members.lstm.tensorflow.optimizer import Adam, Gradients, add
from textclf.members.lstm.tensorflow.pipeline import Batch
from textclf.members.lstm.tensorflow.replicas import Team

_NUMBER = tf.TensorSpec([])


class Step(NamedTuple):
    """Over all workers."""

    loss: float  # for each document and label
    documents: int
    tokens: int
    is_last: bool  # some worker was told to stop


class Trainer:
    """Dropout and the rate depend on the seed and the step alone."""

    def __init__(
        self,
        network: Network,
        config: TrainConfig,
        frequencies: np.ndarray,
        total_steps: int,
        seed: int,
        team: Team | None = None,
    ) -> None:
        self.network = network
        self.team = team = team or Team()
        self.step = 0
        self.stretch = range(total_steps)  # the steps that the schedule spans
        boosts = np.maximum((1 - frequencies) / frequencies, 1) ** config.rare_label_weight
        self._extra = (boosts - 1).astype(np.float32)  # what a true label counts beyond 1
        self._config = config
        self._seed = seed
        self._slices = network.runtime.slices(config.batch_size // team.replicas)
        self._networks = [network, *map(network.copy_to, team.devices[1:])]
        self._optimizers = []
        for own in self._networks:
            with tf.device(own.runtime.device):
                self._optimizers.append(Adam(own.variables, config.lazy_adam, own.runtime.cores))
        shapes = {name: v.shape for name, v in network.variables.items()}
        width, self._labels = shapes.pop("embedding")[1], shapes["output_bias"][0]
        dense = {name: tf.TensorSpec(shape) for name, shape in shapes.items()}
        found = [Gradients(dense, LENGTHS, tf.TensorSpec([None, width]))] * len(team.devices)
        targets, seeds = tf.TensorSpec([None, self._labels]), tf.TensorSpec([2], tf.int64)
        self._part = tf.function(
            lambda *batch: team.run(self._part_gradients, *batch),
            [IDS, LENGTHS, targets, _NUMBER, seeds],
            autograph=False,
        )
        self._apply = tf.function(
            lambda *step: team.run(self._update, *step)[0],
            [found, tf.TensorSpec([4]), _NUMBER, _NUMBER],
            autograph=False,
        )

    def state(self) -> dict[str, tf.Variable]:
        """Return every variable that training changes."""
        return self._optimizers[0].state()

    def restore(self, name: str, value: np.ndarray) -> None:
        for optimizer in self._optimizers:
            optimizer.state()[name].assign(value)

    def rate(self) -> float:
        """Return the next step's learning rate: a linear rise, then a linear fall to zero."""
        step, steps = self.step - self.stretch.start, len(self.stretch)
        warmup = self._config.warmup * steps
        rise, fall = (step + 1) / max(warmup, 1), (steps - step) / (steps - warmup)
        return self._config.learning_rate * min(rise, fall, 1)

    def train(self, batch: Batch | None, is_last: bool = False) -> Step:
        """Take one step. A worker that has run out of documents passes None."""
        documents, tokens = (len(batch.lengths), int(np.sum(batch.lengths))) if batch else (0, 0)
        with tf.device(self.network.runtime.device):
            try:
                loss, gradients = self.gradients(batch)
            except tf.errors.ResourceExhaustedError:
                raise TextclfError(
                    "A batch does not fit in memory. Work through it in smaller parts with "
                    f"train.max_batch_tokens={self._config.max_batch_tokens // 4}."
                ) from None
            own = np.array([loss, documents, tokens, is_last], np.float32)
            totals = self._apply(gradients, own, self.rate(), float(self.step + 1))
        loss, documents, tokens, is_last = totals.numpy().tolist()
        if not math.isfinite(loss):
            raise diverged(loss, self.step + 1, self._config)
        self.step += 1
        return Step(loss, round(documents), round(tokens), bool(is_last))

    def epoch(
        self,
        batches: Iterable[Batch | None],
        after_step: Callable[[Step], None],
        tally: Tally | None = None,
        must_stop: Callable[[], object] = lambda: False,
    ) -> Tally:
        """Train on `batches`, keeping `tally` up to date for each call of `after_step`."""
        tally = tally or Tally()
        asked = time.perf_counter()
        start = asked - tally.seconds
        for batch in batches:
            tally.waiting_seconds += time.perf_counter() - asked
            step = self.train(batch, bool(must_stop()))
            tally.documents += step.documents
            tally.tokens += step.tokens
            tally.loss_sum += step.loss * step.documents
            tally.seconds = time.perf_counter() - start
            after_step(step)
            if step.is_last:
                break
            asked = time.perf_counter()
        return tally

    def gradients(self, batch: Batch | None) -> tuple[float, list[Gradients]]:
        """Return the batch's mean binary cross-entropy, and each device's share of its gradient.

        A batch of too many tokens is halved until its parts fit, which leaves the sum the same.
        """
        filler = np.zeros((1, 1), "i4"), np.ones(1, "i4"), np.zeros((1, self._labels), "f4")
        columns = batch[:3] if batch else filler
        size = documents = len(columns[1])
        most = self._config.max_batch_tokens * len(self._networks)
        while size > 1 and size * columns[0].shape[1] > most:
            size = math.ceil(size / 2)
        found = []
        for first in range(0, documents, size):
            rows = columns if size == documents else [x[first : first + size] for x in columns]
            seed = np.array([self._seed << 32 | self.team.rank << 20 | first, self.step], np.int64)
            found.append(self._part(*rows, bool(batch) / (documents * self._labels), seed))
        loss = sum(float(loss) for part in found for loss, _ in part)
        return loss, [add([gradients for _, gradients in own]) for own in zip(*found, strict=True)]

    def _part_gradients(
        self,
        device: int,
        ids: tf.Tensor,
        lengths: tf.Tensor,
        targets: tf.Tensor,
        scale: tf.Tensor,
        seed: tf.Tensor,
    ) -> tuple[tf.Tensor, Gradients]:
        network, count = self._networks[device], self._slices * len(self._networks)
        dense, numbers = network.dense(), range(device, count, len(self._networks))
        losses, parts = [], []
        for number in numbers:
            rows, weight, own_ids, own = take_slice(ids, lengths, number, count)
            distinct, vectors, index = network.look_up(own_ids)
            own_seed = seed + tf.constant([number, 0], tf.int64)
            with tf.GradientTape() as tape:
                tape.watch([dense, vectors])
                logits = network.forward(dense, vectors, index, own, own_seed)
                true = tf.gather(targets, rows)
                errors = tf.nn.sigmoid_cross_entropy_with_logits(true, logits)
                if self._extra.any():
                    errors *= 1 + true * self._extra
                losses.append(tf.reduce_sum(errors) * weight * scale)
            d_dense, d_vectors = tape.gradient(losses[-1], [dense, vectors])
            parts.append(Gradients(d_dense, distinct, tf.convert_to_tensor(d_vectors)))
        return tf.add_n(losses), add(parts)

    def _update(
        self, device: int, found: list[Gradients], own: tf.Tensor, rate: tf.Tensor, step: tf.Tensor
    ) -> tf.Tensor:
        """own: this worker's `Step` as numbers. Returns the team's."""
        gradients = found[device]
        if self.team.replicas > 1:
            vocabulary = self.network.variables["embedding"].shape[0]
            gradients, own = _exchange(gradients, own, device == 0, vocabulary)
        self._optimizers[device].apply(gradients, rate, step)
        return own


def _exchange(
    gradients: Gradients, own: tf.Tensor, counts: bool, vocabulary: int
) -> tuple[Gradients, tf.Tensor]:
    """Average over all replicas' documents. Of the embedding, only the rows in use travel.

    counts: whether this is the one device that reports its worker's figures
    """
    context, documents = tf.distribute.get_replica_context(), own[1]
    figures = tf.concat([own[:1] * documents, own[1:]], 0) * float(counts)
    flat = [tf.reshape(value, [-1]) * documents for value in gradients.dense.values()]
    shape = tf.constant([vocabulary, gradients.rows.shape[1]], tf.int64)
    rows = tf.IndexedSlices(gradients.rows * documents, tf.cast(gradients.ids, tf.int64), shape)
    packed, rows = context.all_reduce("SUM", [tf.concat([figures, *flat], 0), rows])
    figures, *flat = tf.split(packed, [4, *(value.shape[0] for value in flat)])
    share = 1 / figures[1]
    dense = {
        name: tf.reshape(total * share, value.shape)
        for (name, value), total in zip(gradients.dense.items(), flat, strict=True)
    }
    mean = Gradients(dense, tf.cast(rows.indices, tf.int32), rows.values * share)
    return mean, tf.concat([figures[:1] * share, figures[1:]], 0)


def diverged(loss: float, step: int, config: TrainConfig) -> TextclfError:
    return TextclfError(
        f"The loss became {loss} at step {step:,}. Train a new run with a lower rate, such as "
        f"train.learning_rate={config.learning_rate / 10:g}."
    )
