"""The training step, and one epoch of steps."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from textclf.config import TrainConfig
from textclf.errors import TextclfError
from textclf.nn.network import IDS, LENGTHS, Network, slices
from textclf.nn.optimizer import Adam, Gradients, add
from textclf.nn.pipeline import Batch

_NUMBER = tf.TensorSpec([])


@dataclass
class Tally:
    """What an epoch has done so far."""

    documents: int = 0
    tokens: int = 0
    loss_sum: float = 0.0
    seconds: float = 0.0
    waiting_seconds: float = 0.0

    @property
    def is_starved(self) -> bool:
        """Tell whether input held training up by more than a pipeline takes to start."""
        return self.waiting_seconds > max(0.1 * self.seconds, 2)


class Trainer:
    """Dropout and the rate depend on the seed and the step alone."""

    def __init__(
        self,
        network: Network,
        config: TrainConfig,
        frequencies: np.ndarray,
        total_steps: int,
        seed: int,
    ) -> None:
        self.network = network
        self.step = 0
        boosts = np.maximum((1 - frequencies) / frequencies, 1) ** config.rare_label_weight
        self._extra = (boosts - 1).astype(np.float32)  # what a true label counts beyond 1
        self._config = config
        self._total_steps = total_steps
        self._seed = seed
        self._slices = network.runtime.slices(config.batch_size)
        with tf.device(network.runtime.device):
            self.optimizer = Adam(network.variables, config.lazy_adam, network.runtime.cores)
        shapes = {name: v.shape for name, v in network.variables.items()}
        width, labels = shapes.pop("embedding")[1], shapes["output_bias"][0]
        dense = {name: tf.TensorSpec(shape) for name, shape in shapes.items()}
        found = Gradients(dense, LENGTHS, tf.TensorSpec([None, width]))
        part = [IDS, LENGTHS, tf.TensorSpec([None, labels]), _NUMBER, tf.TensorSpec([2], tf.int64)]
        self._part = tf.function(self._part_gradients, part, autograph=False)
        self._apply = tf.function(self.optimizer.apply, [found, _NUMBER, _NUMBER], autograph=False)

    def rate(self) -> float:
        """Return the next step's learning rate: a linear rise, then a linear fall to zero."""
        warmup = self._config.warmup * self._total_steps
        rise = (self.step + 1) / max(warmup, 1)
        fall = (self._total_steps - self.step) / (self._total_steps - warmup)
        return self._config.learning_rate * min(rise, fall, 1)

    def train(self, batch: Batch) -> float:
        """Take one step, and return the batch's loss per document and label."""
        with tf.device(self.network.runtime.device):
            try:
                loss, gradients = self.gradients(batch)
            except tf.errors.ResourceExhaustedError:
                raise TextclfError(
                    "A batch does not fit in memory. Work through it in smaller parts with "
                    f"train.max_batch_tokens={self._config.max_batch_tokens // 4}."
                ) from None
            if not math.isfinite(loss):
                raise TextclfError(
                    f"The loss became {loss} at step {self.step + 1:,}. Train again with a lower "
                    f"rate, such as train.learning_rate={self._config.learning_rate / 10:g}."
                )
            self._apply(gradients, self.rate(), float(self.step + 1))
        self.step += 1
        return loss

    def epoch(self, batches: Iterable[Batch], after_step: Callable[[int, float], None]) -> Tally:
        """Train on `batches`, calling back with each step's documents and loss."""
        tally = Tally()
        start = asked = time.perf_counter()
        for batch in batches:
            tally.waiting_seconds += time.perf_counter() - asked
            loss, documents = self.train(batch), len(batch.lengths)
            tally.documents += documents
            tally.tokens += int(batch.lengths.numpy().sum())
            tally.loss_sum += loss * documents
            after_step(documents, loss)
            asked = time.perf_counter()
        tally.seconds = time.perf_counter() - start
        return tally

    def gradients(self, batch: Batch) -> tuple[float, Gradients]:
        """Return the mean binary cross-entropy and its gradients.

        A batch of too many tokens is halved until its parts fit, which leaves the sum the same.
        """
        (documents, longest), labels = batch.ids.shape, batch.targets.shape[1]
        size = documents
        while size > 1 and size * longest > self._config.max_batch_tokens:
            size = math.ceil(size / 2)
        losses, parts = [], []
        for first in range(0, documents, size):
            rows = batch[:3] if size == documents else [x[first : first + size] for x in batch[:3]]
            seed = np.array([self._seed << 32 | first, self.step], np.int64)
            loss, gradients = self._part(*rows, 1 / (documents * labels), seed)
            losses.append(float(loss))
            parts.append(gradients)
        return sum(losses), add(parts)

    def _part_gradients(
        self,
        ids: tf.Tensor,
        lengths: tf.Tensor,
        targets: tf.Tensor,
        scale: tf.Tensor,
        seed: tf.Tensor,
    ) -> tuple[tf.Tensor, Gradients]:
        dense = self.network.dense()
        losses, parts = [], []
        for number, (rows, weight, own_ids, own) in enumerate(slices(ids, lengths, self._slices)):
            distinct, vectors, index = self.network.look_up(own_ids)
            own_seed = seed + tf.constant([number, 0], tf.int64)
            with tf.GradientTape() as tape:
                tape.watch([dense, vectors])
                logits = self.network.forward(dense, vectors, index, own, own_seed)
                true = tf.gather(targets, rows)
                errors = tf.nn.sigmoid_cross_entropy_with_logits(true, logits)
                if self._extra.any():
                    errors *= 1 + true * self._extra
                losses.append(tf.reduce_sum(errors) * weight * scale)
            d_dense, d_vectors = tape.gradient(losses[-1], [dense, vectors])
            parts.append(Gradients(d_dense, distinct, tf.convert_to_tensor(d_vectors)))
        return tf.add_n(losses), add(parts)
