"""Embedding, LSTM, pooling and output layer, on any kernel."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
import tensorflow as tf

from textclf.config import ModelConfig
from textclf.members.lstm.tensorflow.portable import PortableLSTM
from textclf.members.lstm.tensorflow.runtime import Runtime
from textclf.members.lstm.weights import LSTM_PARTS, Weights, directions

Kernel = Callable[..., tf.Tensor]
IDS = tf.TensorSpec([None, None], tf.int32)
LENGTHS = tf.TensorSpec([None], tf.int32)


class Network:
    def __init__(
        self, model: ModelConfig, weights: Weights, runtime: Runtime, max_tokens: int
    ) -> None:
        self.model = model
        self.runtime = runtime
        self._max_tokens = max_tokens
        with tf.device(runtime.device):
            self.variables = {name: tf.Variable(value) for name, value in weights.items()}
            self._scoring_lstm, self._training_lstm = _kernels(runtime, model, max_tokens)
        self._infer = tf.function(self.inference, [IDS, LENGTHS], autograph=False)

    def weights(self) -> Weights:
        return {name: variable.numpy() for name, variable in self.variables.items()}

    def copy_to(self, device: str) -> "Network":
        runtime = replace(self.runtime, device=device)
        return Network(self.model, self.weights(), runtime, self._max_tokens)

    def dense(self) -> dict[str, tf.Tensor]:
        """Read every variable but the embedding, of which a batch needs only some rows."""
        return {k: tf.convert_to_tensor(v) for k, v in self.variables.items() if k != "embedding"}

    def look_up(self, ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Return the distinct ids, their vectors, and int32[time, batch] indices into those."""
        by_time = tf.transpose(ids)
        distinct, index = tf.unique(tf.reshape(by_time, [-1]))
        vectors = tf.gather(self.variables["embedding"], distinct)
        return distinct, vectors, tf.reshape(index, tf.shape(by_time))

    def forward(
        self,
        dense: Mapping[str, tf.Tensor],
        vectors: tf.Tensor,
        index: tf.Tensor,
        lengths: tf.Tensor,
        seed: tf.Tensor | None = None,
    ) -> tf.Tensor:
        """Return float32[batch, labels] logits. A seed, int64[2], means training."""
        model = self.model
        lstm = self._scoring_lstm if seed is None else self._training_lstm
        vectors = _dropout(vectors, model.word_dropout, seed, 1, [tf.shape(vectors)[0], 1])
        vectors = _dropout(vectors, model.embedding_dropout, seed, 2)
        states = []
        for direction in directions(model):
            order = index if direction == "forward" else tf.reverse_sequence(index, lengths, 0, 1)
            states.append(lstm(vectors, order, *(dense[f"{direction}_{p}"] for p in LSTM_PARTS)))
        is_real = tf.transpose(tf.sequence_mask(lengths, tf.shape(index)[0], tf.float32))[..., None]
        pooled = [part for own in states for part in _pool(model.pooling, own, lengths, is_real)]
        features = _dropout(tf.concat(pooled, 1), model.dropout, seed, 0)
        logits = features @ dense["output_kernel"] + dense["output_bias"]
        if model.pooling != "attention":
            return logits
        states[1:] = [tf.reverse_sequence(own, lengths, 0, 1) for own in states[1:]]
        joined = tf.concat(states, 2)
        joined = _dropout(joined, model.dropout, seed, 3, [1, tf.size(lengths), joined.shape[2]])
        return logits + _attend(joined, is_real, dense)

    def logits(self, ids: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Score int32[batch, time] ids, padded on the right, of int32[batch] lengths."""
        with tf.device(self.runtime.device):
            return self._infer(ids, lengths).numpy()

    def inference(self, ids: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        dense = self.dense()
        places, logits = [], []
        for number in range(self.runtime.cores):
            rows, _, slice_ids, slice_lengths = take_slice(ids, lengths, number, self.runtime.cores)
            _, vectors, index = self.look_up(slice_ids)
            places.append(rows)
            logits.append(self.forward(dense, vectors, index, slice_lengths))
        return tf.dynamic_stitch(places, logits)


def _dropout(
    values: tf.Tensor, rate: float, seed: tf.Tensor | None, salt: int, shape: list | None = None
) -> tf.Tensor:
    if seed is None or not rate:
        return values
    own = seed + tf.constant([0, salt << 40], tf.int64)
    return tf.nn.experimental.stateless_dropout(values, rate, own, noise_shape=shape)


def _pool(kind: str, states: tf.Tensor, lengths: tf.Tensor, is_real: tf.Tensor) -> list[tf.Tensor]:
    """Sum up float32[time, batch, units] states, leaving out those over padding."""
    if kind == "last":
        return [tf.gather_nd(states, tf.stack([lengths - 1, tf.range(tf.size(lengths))], 1))]
    highest = tf.reduce_max(states + 2 * (is_real - 1), 0)  # states lie between -1 and 1
    if kind == "attention":
        return [highest]
    return [tf.reduce_sum(states * is_real, 0) / tf.cast(lengths, tf.float32)[:, None], highest]


def _attend(states: tf.Tensor, is_real: tf.Tensor, dense: Mapping[str, tf.Tensor]) -> tf.Tensor:
    """Let each label weigh the tokens' votes for it. Returns float32[batch, labels]."""
    flat = tf.reshape(states, [-1, states.shape[2]])
    shape = tf.concat([tf.shape(states)[:2], [dense["output_bias"].shape[0]]], 0)
    keys, votes = (tf.reshape(flat @ dense[f"{k}_kernel"], shape) for k in ("key", "vote"))
    keys += 1e4 * (is_real - 1)
    weights = tf.exp(keys - tf.stop_gradient(tf.reduce_max(keys, 0)))
    return tf.reduce_sum(weights * votes, 0) / tf.reduce_sum(weights, 0)


def take_slice(
    ids: tf.Tensor, lengths: tf.Tensor, number: int, count: int
) -> tuple[tf.Tensor, ...]:
    """Deal a batch's rows out to `count` slices, each of which one core takes through time.

    Returns one slice's rows, a weight, its ids and its lengths. A slice that would be empty, which
    no kernel accepts, repeats the batch's last row at weight 0.
    """
    size = tf.size(lengths)
    rows = tf.range(tf.minimum(number, size - 1), size, count)
    own = tf.gather(lengths, rows)
    weight = tf.cast(number < size, tf.float32)
    return rows, weight, tf.gather(ids, rows)[:, : tf.reduce_max(own)], own


def _kernels(runtime: Runtime, model: ModelConfig, max_tokens: int) -> tuple[Kernel, Kernel]:
    """Return the kernels for scoring and for training."""
    if runtime.kernel == "portable":
        dtype = tf.as_dtype(runtime.precision)
        return PortableLSTM(), PortableLSTM(dtype, trains=True, fuse="CPU" in runtime.device)
    from textclf.members.lstm.tensorflow.stock import StockLSTM

    unroll = max_tokens if runtime.kernel == "unrolled" else None
    stock = StockLSTM(model.embedding_size, model.units, runtime.kernel == "cudnn", unroll)
    return stock, stock
