"""The training step on TensorFlow's own ops, on one device or many."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from textclf.members.checkpoints import Setup
from textclf.members.epochs.learner import Batch, Learner, Schedule, Step, true_label_weights
from textclf.members.lstm.tensorflow.network import IDS, LENGTHS, Network, take_slice
from textclf.members.lstm.tensorflow.optimizer import Adam, Gradients, add
from textclf.members.lstm.tensorflow.replicas import Replicas, all_reduce
from textclf.members.lstm.tensorflow.runtime import HOST
from textclf.members.lstm.weights import Weights

_NUMBER = tf.TensorSpec([])
# A dropout seed has the run's seed in its high bits, then the worker, then the first row.
_RUN_SEED_SHIFT, _WORKER_SHIFT = 32, 20
_GPU_STEPS_BETWEEN_READS = 20  # as many as lie between two points in TensorBoard


class _Share(NamedTuple):
    """What one device has worked out of a batch."""

    loss: tf.Tensor  # float32, its share of the mean
    gradients: Gradients


class KerasLearner(Learner):
    """Trains with TensorFlow's own ops: on cuDNN, or as the reference for the native kernel."""

    def __init__(
        self,
        network: Network,
        config: Schedule,
        frequencies: np.ndarray,
        total_steps: int,
        seed: int,
        replicas: Replicas | None = None,
    ) -> None:
        self.network = network
        self.replicas = replicas = replicas or Replicas()
        super().__init__(config, total_steps)
        self._extra_weight = (true_label_weights(frequencies, config) - 1).astype(np.float32)
        self._seed = seed
        self._networks = [network, *map(network.copy_to, replicas.devices[1:])]
        self._optimizers = []
        for copy in self._networks:
            with tf.device(copy.runtime.device):
                self._optimizers.append(Adam(copy.variables, config.lazy_adam))
        shapes = {name: v.shape for name, v in network.variables.items()}
        width, self._labels = shapes.pop("embedding")[1], shapes["output_bias"][0]
        self._nothing = []  # each device's share before a batch's first part
        for copy in self._networks:
            with tf.device(copy.runtime.device):
                zeros = {name: tf.zeros(shape) for name, shape in shapes.items()}
                none = Gradients(zeros, np.zeros(0, np.int32), tf.zeros([0, width]))
                self._nothing.append(_Share(tf.zeros([]), none))
        dense = {name: tf.TensorSpec(shape) for name, shape in shapes.items()}
        share = _Share(_NUMBER, Gradients(dense, LENGTHS, tf.TensorSpec([None, width])))
        targets, seeds = tf.TensorSpec([None, self._labels]), tf.TensorSpec([2], tf.int64)
        shares, part = [share] * len(self._networks), (IDS, LENGTHS, targets, _NUMBER, seeds)
        self._part = tf.function(
            lambda *inputs: replicas.run(self._add_part, *inputs), [shares, part], autograph=False
        )
        # A batch of one part, as nearly all are, takes this call alone.
        self._last_part = tf.function(
            lambda *inputs: replicas.run(self._update, *inputs)[0],
            [shares, part, tf.TensorSpec([len(Step._fields) - 1]), _NUMBER, _NUMBER],
            autograph=False,
        )
        if "GPU" in network.runtime.device:
            self.steps_between_reads = _GPU_STEPS_BETWEEN_READS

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

    def weights(self) -> Weights:
        """Return copies of the network's weights."""
        return self.network.weights()

    def logits(self, ids: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Score a batch on the first device."""
        return self.network.logits(ids, lengths)

    def _take_step(self, batch: Batch | None, is_last: bool) -> tf.Tensor:
        documents, tokens = (len(batch.lengths), int(np.sum(batch.lengths))) if batch else (0, 0)
        counts = np.array([documents, tokens, is_last], np.float32)
        *parts, last = self._parts(batch)
        try:
            with tf.device(HOST):  # for the arguments
                earlier = self._added(parts)
                return self._last_part(earlier, last, counts, self.rate(), float(self.step + 1))
        except tf.errors.ResourceExhaustedError as error:
            raise MemoryError from error

    def gradients(self, batch: Batch) -> tuple[float, list[Gradients]]:
        """Return the batch's mean binary cross-entropy, and each device's share of its gradient."""
        with tf.device(HOST):
            shares = self._added(self._parts(batch))
        return sum(float(share.loss) for share in shares), [share.gradients for share in shares]

    def _parts(self, batch: Batch | None) -> list[tuple[Any, ...]]:
        """Halve a batch of too many tokens until its parts fit, which leaves the sum the same."""
        if batch:
            columns = batch[:3]
        else:  # one row that counts for nothing, since no kernel accepts an empty batch
            columns = np.zeros((1, 1), "i4"), np.ones(1, "i4"), np.zeros((1, self._labels), "f4")
        size = documents = len(columns[1])
        most_tokens = self._config.max_batch_tokens * len(self._networks)
        while size > 1 and size * columns[0].shape[1] > most_tokens:
            size = math.ceil(size / 2)
        scale = np.float32(1 / (documents * self._labels) if batch else 0.0)
        worker_seed = self._seed << _RUN_SEED_SHIFT | self.replicas.rank << _WORKER_SHIFT
        parts = []
        for first in range(0, documents, size):
            rows: tuple[Any, ...] = columns
            if size < documents:
                rows = tuple(np.asarray(column)[first : first + size] for column in columns)
            parts.append((*rows, scale, np.array([worker_seed | first, self.step], np.int64)))
        return parts

    def _added(self, parts: Sequence[tuple[Any, ...]]) -> list[_Share]:
        shares = self._nothing
        for part in parts:
            shares = self._part(shares, part)
        return shares

    def _add_part(self, device: int, earlier: list[_Share], part: tuple[tf.Tensor, ...]) -> _Share:
        """Add the loss and the gradients of the part's rows that fall to one device."""
        network, (ids, lengths, targets, scale, seed) = self._networks[device], part
        with tf.device(HOST):
            own = take_slice(ids, lengths, device, len(self._networks))
            truth, factor = tf.gather(targets, own.rows), own.weight * scale
            device_seed = seed + tf.constant([device, 0], tf.int64)
        with tf.device(network.runtime.device):
            dense = network.dense()
            distinct, vectors, index = network.look_up(own.ids)
            with tf.GradientTape() as tape:
                tape.watch([dense, vectors])
                logits = network.forward(dense, vectors, index, own.lengths, device_seed)
                errors = tf.nn.sigmoid_cross_entropy_with_logits(truth, logits)
                if self._extra_weight.any():
                    errors *= 1 + truth * self._extra_weight
                loss = tf.reduce_sum(errors) * factor
            d_dense, d_vectors = tape.gradient(loss, [dense, vectors])
            gradients = Gradients(d_dense, distinct, tf.convert_to_tensor(d_vectors))
            return _Share(earlier[device].loss + loss, add([earlier[device].gradients, gradients]))

    def _update(
        self,
        device: int,
        earlier: list[_Share],
        part: tuple[tf.Tensor, ...],
        counts: tf.Tensor,
        rate: tf.Tensor,
        step: tf.Tensor,
    ) -> tf.Tensor:
        """Add a batch's last part, and apply the mean gradient on one device.

        counts: float32[3], the fields of this worker's `Step` after the loss
        Returns float32[4], the fields of all workers' `Step`.
        """
        loss, gradients = self._add_part(device, earlier, part)
        with tf.device(self._networks[device].runtime.device):
            figures = tf.concat([loss[None], counts], axis=0)
            if self.replicas.count > 1:
                vocabulary = self.network.variables["embedding"].shape[0]
                gradients, figures = all_reduce(gradients, figures, device == 0, vocabulary)
            self._optimizers[device].apply(gradients, rate, step)
        return figures
