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
from textclf.members.history import Setup
from textclf.members.lstm.tensorflow.network import IDS, LENGTHS, Network, take_slice
from textclf.members.lstm.tensorflow.optimizer import Adam, Gradients, add
from textclf.members.lstm.tensorflow.pipeline import Batch
from textclf.members.lstm.tensorflow.replicas import Replicas

_NUMBER = tf.TensorSpec([])
# A dropout seed has the run's seed in its high bits, then the worker, then the first row.
_RUN_SEED_SHIFT, _WORKER_SHIFT = 32, 20


class Step(NamedTuple):
    """What one step did, over all workers."""

    loss: float  # for each document and label
    documents: int
    tokens: int
    is_last: bool  # some worker was told to stop


class Trainer:
    """Updates a network batch by batch. Dropout and the rate depend on the seed and step alone."""

    def __init__(
        self,
        network: Network,
        config: TrainConfig,
        frequencies: np.ndarray,
        total_steps: int,
        seed: int,
        replicas: Replicas | None = None,
    ) -> None:
        self.network = network
        self.replicas = replicas = replicas or Replicas()
        self.step = 0
        self.schedule = range(total_steps)  # the steps over which the rate rises and falls
        boosts = np.maximum((1 - frequencies) / frequencies, 1) ** config.rare_label_weight
        self._extra_weight = (boosts - 1).astype(np.float32)  # what a true label counts beyond 1
        self._config = config
        self._seed = seed
        self._slices = network.runtime.slices(config.batch_size // replicas.count)
        self._networks = [network, *map(network.copy_to, replicas.devices[1:])]
        self._optimizers = []
        for copy in self._networks:
            with tf.device(copy.runtime.device):
                self._optimizers.append(Adam(copy.variables, config.lazy_adam, copy.runtime.cores))
        shapes = {name: v.shape for name, v in network.variables.items()}
        width, self._labels = shapes.pop("embedding")[1], shapes["output_bias"][0]
        dense = {name: tf.TensorSpec(shape) for name, shape in shapes.items()}
        gradients = [Gradients(dense, LENGTHS, tf.TensorSpec([None, width]))] * len(
            replicas.devices
        )
        targets, seeds = tf.TensorSpec([None, self._labels]), tf.TensorSpec([2], tf.int64)
        self._part = tf.function(
            lambda *batch: replicas.run(self._part_gradients, *batch),
            [IDS, LENGTHS, targets, _NUMBER, seeds],
            autograph=False,
        )
        self._apply = tf.function(
            lambda *step: replicas.run(self._update, *step)[0],
            [gradients, tf.TensorSpec([len(Step._fields)]), _NUMBER, _NUMBER],
            autograph=False,
        )

    @property
    def setup(self) -> Setup:
        """What the arithmetic depends on."""
        runtime = self.network.runtime
        return Setup(
            kernel=runtime.kernel,
            precision=runtime.precision,
            threads=runtime.cores,
            workers=self.replicas.workers,
            devices=len(self.replicas.devices),
        )

    def state(self) -> dict[str, tf.Variable]:
        """Return every variable that training changes."""
        return self._optimizers[0].state()

    def restore(self, name: str, value: np.ndarray) -> None:
        """Set one of the variables that `state` names, on every device."""
        for optimizer in self._optimizers:
            optimizer.state()[name].assign(value)

    def rate(self) -> float:
        """Return the next step's learning rate: a linear rise, then a linear fall to zero."""
        step, steps = self.step - self.schedule.start, len(self.schedule)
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
            figures = np.array([loss, documents, tokens, is_last], np.float32)
            totals = self._apply(gradients, figures, self.rate(), float(self.step + 1))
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
        if batch:
            columns = batch[:3]
        else:  # one row that counts for nothing, since no kernel accepts an empty batch
            columns = np.zeros((1, 1), "i4"), np.ones(1, "i4"), np.zeros((1, self._labels), "f4")
        size = documents = len(columns[1])
        most_tokens = self._config.max_batch_tokens * len(self._networks)
        while size > 1 and size * columns[0].shape[1] > most_tokens:
            size = math.ceil(size / 2)
        scale = 1 / (documents * self._labels) if batch else 0.0
        worker_seed = self._seed << _RUN_SEED_SHIFT | self.replicas.rank << _WORKER_SHIFT
        parts = []  # for each part, each device's loss and gradients
        for first in range(0, documents, size):
            rows = columns if size == documents else [x[first : first + size] for x in columns]
            seed = np.array([worker_seed | first, self.step], np.int64)
            parts.append(self._part(*rows, scale, seed))
        loss = sum(float(loss) for part in parts for loss, _ in part)
        by_device = zip(*parts, strict=True)
        return loss, [add([gradients for _, gradients in results]) for results in by_device]

    def _part_gradients(
        self,
        device: int,
        ids: tf.Tensor,
        lengths: tf.Tensor,
        targets: tf.Tensor,
        scale: tf.Tensor,
        seed: tf.Tensor,
    ) -> tuple[tf.Tensor, Gradients]:
        """Return the loss and the gradients of the slices that fall to one device."""
        network, slices = self._networks[device], self._slices * len(self._networks)
        dense = network.dense()
        losses, parts = [], []
        for number in range(device, slices, len(self._networks)):
            rows, weight, slice_ids, slice_lengths = take_slice(ids, lengths, number, slices)
            distinct, vectors, index = network.look_up(slice_ids)
            slice_seed = seed + tf.constant([number, 0], tf.int64)
            with tf.GradientTape() as tape:
                tape.watch([dense, vectors])
                logits = network.forward(dense, vectors, index, slice_lengths, slice_seed)
                truth = tf.gather(targets, rows)
                errors = tf.nn.sigmoid_cross_entropy_with_logits(truth, logits)
                if self._extra_weight.any():
                    errors *= 1 + truth * self._extra_weight
                losses.append(tf.reduce_sum(errors) * weight * scale)
            d_dense, d_vectors = tape.gradient(losses[-1], [dense, vectors])
            parts.append(Gradients(d_dense, distinct, tf.convert_to_tensor(d_vectors)))
        return tf.add_n(losses), add(parts)

    def _update(
        self,
        device: int,
        by_device: list[Gradients],
        figures: tf.Tensor,
        rate: tf.Tensor,
        step: tf.Tensor,
    ) -> tf.Tensor:
        """Apply the mean gradient on one device, and return the figures of all workers together.

        figures: float32[4], the fields of this worker's `Step`
        """
        gradients = by_device[device]
        if self.replicas.count > 1:
            vocabulary = self.network.variables["embedding"].shape[0]
            gradients, figures = _all_reduce(gradients, figures, device == 0, vocabulary)
        self._optimizers[device].apply(gradients, rate, step)
        return figures


def _all_reduce(
    gradients: Gradients, figures: tf.Tensor, is_first_device: bool, vocabulary: int
) -> tuple[Gradients, tf.Tensor]:
    """Average over all replicas' documents. Of the embedding, only the rows in use travel."""
    context, documents = tf.distribute.get_replica_context(), figures[1]
    sums = tf.concat([figures[:1] * documents, figures[1:]], 0)
    if not is_first_device:  # A worker's figures count once, however many devices it has.
        sums = tf.zeros_like(sums)
    flat = [tf.reshape(value, [-1]) * documents for value in gradients.dense.values()]
    shape = tf.constant([vocabulary, gradients.rows.shape[1]], tf.int64)
    rows = tf.IndexedSlices(gradients.rows * documents, tf.cast(gradients.ids, tf.int64), shape)
    packed, rows = context.all_reduce("SUM", [tf.concat([sums, *flat], 0), rows])
    sums, *flat = tf.split(packed, [len(Step._fields), *(value.shape[0] for value in flat)])
    share = 1 / sums[1]
    dense = {
        name: tf.reshape(total * share, value.shape)
        for (name, value), total in zip(gradients.dense.items(), flat, strict=True)
    }
    mean = Gradients(dense, tf.cast(rows.indices, tf.int32), rows.values * share)
    return mean, tf.concat([sums[:1] * share, sums[1:]], 0)


def diverged(loss: float, step: int, config: TrainConfig) -> TextclfError:
    """Return the error for a loss that is no longer a number."""
    return TextclfError(
        f"The loss became {loss} at step {step:,}. Train a new run with a lower rate, such as "
        f"train.learning_rate={config.learning_rate / 10:g}."
    )
