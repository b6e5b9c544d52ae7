"""The training step, and one epoch of steps."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import tensorflow as tf

from textclf.config import TrainConfig
from textclf.errors import TextclfError
from textclf.nn.network import IDS, LENGTHS, Network, slices
from textclf.nn.optimizer import Adam, Gradients, add
from textclf.nn.pipeline import Batch

_INTEGER = tf.TensorSpec([], tf.int64)


@dataclass
class Tally:
    """What an epoch has done so far."""

    documents: int = 0
    tokens: int = 0
    loss_sum: float = 0.0
    seconds: float = 0.0
    waiting_seconds: float = 0.0


class Trainer:
    """Dropout and the rate depend on the seed and the step alone."""

    def __init__(self, network: Network, config: TrainConfig, total_steps: int, seed: int) -> None:
        self.network = network
        self.step = 0
        self._config = config
        self._total_steps = total_steps
        self._seed = seed
        self._slices = network.runtime.slices(config.batch_size)
        with tf.device(network.runtime.device):
            self.optimizer = Adam(network.variables, config.lazy_adam, network.runtime.cores)
        targets = tf.TensorSpec([None, network.variables["output_bias"].shape[0]])
        signature = [IDS, LENGTHS, targets, tf.TensorSpec([]), _INTEGER]
        self._step = tf.function(self._update, signature, autograph=False)

    def rate(self) -> float:
        """Return the next step's learning rate: a linear rise, then a linear fall to zero."""
        warmup = self._config.warmup * self._total_steps
        rise = (self.step + 1) / max(warmup, 1)
        fall = (self._total_steps - self.step) / (self._total_steps - warmup)
        return self._config.learning_rate * min(rise, fall, 1)

    def train(self, batch: Batch) -> float:
        """Take one step, and return the batch's loss per document and label."""
        with tf.device(self.network.runtime.device):
            loss = float(
                self._step(batch.ids, batch.lengths, batch.targets, self.rate(), self.step)
            )
        self.step += 1
        if not math.isfinite(loss):
            raise TextclfError(
                f"The loss became {loss} at step {self.step:,}. Train again with a lower rate, "
                f"such as train.learning_rate={self._config.learning_rate / 10:g}."
            )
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

    def gradients(
        self, ids: tf.Tensor, lengths: tf.Tensor, targets: tf.Tensor, step: tf.Tensor
    ) -> tuple[tf.Tensor, Gradients]:
        """Return the mean binary cross-entropy and its gradients."""
        dense = self.network.dense()
        count = tf.cast(tf.size(targets), tf.float32)
        losses, parts = [], []
        for number, (rows, weight, own_ids, own) in enumerate(slices(ids, lengths, self._slices)):
            distinct, vectors, index = self.network.look_up(own_ids)
            seed = tf.stack([tf.constant(self._seed << 32 | number, tf.int64), step])
            with tf.GradientTape() as tape:
                tape.watch([dense, vectors])
                logits = self.network.forward(dense, vectors, index, own, seed)
                errors = tf.nn.sigmoid_cross_entropy_with_logits(tf.gather(targets, rows), logits)
                losses.append(tf.reduce_sum(errors) * weight / count)
            d_dense, d_vectors = tape.gradient(losses[-1], [dense, vectors])
            parts.append(Gradients(d_dense, distinct, tf.convert_to_tensor(d_vectors)))
        return tf.add_n(losses), add(parts)

    def _update(
        self,
        ids: tf.Tensor,
        lengths: tf.Tensor,
        targets: tf.Tensor,
        rate: tf.Tensor,
        step: tf.Tensor,
    ) -> tf.Tensor:
        loss, gradients = self.gradients(ids, lengths, targets, step)
        self.optimizer.apply(gradients, rate, step + 1)
        return loss
