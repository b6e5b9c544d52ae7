"""The training step with Keras' LSTM layer, on one device or many."""

import math

import numpy as np
import tensorflow as tf

from textclf.config import TrainConfig
from textclf.members.epochs.stepping import Batch, Step, Trainer, true_label_weights
from textclf.members.history import Setup
from textclf.members.lstm.tensorflow.network import IDS, LENGTHS, Network, take_slice
from textclf.members.lstm.tensorflow.optimizer import Adam, Gradients, add
from textclf.members.lstm.tensorflow.replicas import Replicas, all_reduce, read_step
from textclf.members.lstm.weights import Weights

_NUMBER = tf.TensorSpec([])
# A dropout seed has the run's seed in its high bits, then the worker, then the first row.
_RUN_SEED_SHIFT, _WORKER_SHIFT = 32, 20


class KerasTrainer(Trainer):
    """Trains with TensorFlow's own ops: on cuDNN, or as the reference for the native kernel."""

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

    def weights(self) -> Weights:
        """Return copies of the network's weights."""
        return self.network.weights()

    def logits(self, ids: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Score a batch on the first device."""
        return self.network.logits(ids, lengths)

    def _take_step(self, batch: Batch | None, is_last: bool) -> Step:
        documents, tokens = (len(batch.lengths), int(np.sum(batch.lengths))) if batch else (0, 0)
        with tf.device(self.network.runtime.device):
            try:
                loss, gradients = self.gradients(batch)
            except tf.errors.ResourceExhaustedError as error:
                raise MemoryError from error
            figures = np.array([loss, documents, tokens, is_last], np.float32)
            return read_step(self._apply(gradients, figures, self.rate(), float(self.step + 1)))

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
        """Return the loss and the gradients of the rows that fall to one device."""
        network = self._networks[device]
        rows, weight, own_ids, own_lengths = take_slice(ids, lengths, device, len(self._networks))
        dense = network.dense()
        distinct, vectors, index = network.look_up(own_ids)
        device_seed = seed + tf.constant([device, 0], tf.int64)
        with tf.GradientTape() as tape:
            tape.watch([dense, vectors])
            logits = network.forward(dense, vectors, index, own_lengths, device_seed)
            truth = tf.gather(targets, rows)
            errors = tf.nn.sigmoid_cross_entropy_with_logits(truth, logits)
            if self._extra_weight.any():
                errors *= 1 + truth * self._extra_weight
            loss = tf.reduce_sum(errors) * weight * scale
        d_dense, d_vectors = tape.gradient(loss, [dense, vectors])
        return loss, Gradients(d_dense, distinct, tf.convert_to_tensor(d_vectors))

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
            gradients, figures = all_reduce(gradients, figures, device == 0, vocabulary)
        self._optimizers[device].apply(gradients, rate, step)
        return figures
