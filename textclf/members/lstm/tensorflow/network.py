"""Embedding, LSTM, pooling and output layer, around cuDNN or Keras' own LSTM layer."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from textclf.members.lstm.tensorflow.cudnn import CudnnLSTM
from textclf.members.lstm.tensorflow.failures import explained
from textclf.members.lstm.tensorflow.runtime import HOST, Runtime
from textclf.members.lstm.tensorflow.stock import StockLSTM
from textclf.members.lstm.weights import LSTM_PARTS, Architecture, Weights, directions

IDS = tf.TensorSpec([None, None], tf.int32)  # [batch, time], padded on the right
LENGTHS = tf.TensorSpec([None], tf.int32)  # [batch]
# Added over padding, so that it wins no maximum and gets no attention.
_STATE_PENALTY = -2.0  # States lie between -1 and 1.
_KEY_PENALTY = -1e4
_SEEDS_PER_DROPOUT_SITE = 2**40  # more than a run has steps, so no two sites share a seed


class _DropoutSite(IntEnum):
    """Where the network applies dropout. Each site draws from its own range of seeds."""

    POOLED = 0
    WORDS = 1
    EMBEDDING = 2
    ATTENTION = 3


class BatchSlice(NamedTuple):
    """The rows of a batch that one device works on."""

    rows: tf.Tensor  # int32[rows], into the batch
    weight: tf.Tensor  # float32: 1, or 0 if the slice only repeats another's row
    ids: tf.Tensor  # int32[rows, time], padded only to the longest of these rows
    lengths: tf.Tensor  # int32[rows]


class Network:
    """The LSTM classifier's variables on one device, and its forward pass."""

    def __init__(
        self, model: Architecture, weights: Weights, runtime: Runtime, max_tokens: int
    ) -> None:
        self.model = model
        self.runtime = runtime
        self._max_tokens = max_tokens
        with tf.device(runtime.device):
            self.variables = {name: tf.Variable(value) for name, value in weights.items()}
            self._lstm: CudnnLSTM | StockLSTM
            if runtime.kernel == "cudnn":
                self._lstm = CudnnLSTM(model.units)
            else:
                unroll = max_tokens if runtime.kernel == "unrolled" else None
                self._lstm = StockLSTM(model.embedding_size, model.units, unroll)
        self._infer = tf.function(self.inference, [IDS, LENGTHS], autograph=False)

    def weights(self) -> Weights:
        """Copy the variables into NumPy arrays."""
        return {name: variable.numpy() for name, variable in self.variables.items()}

    def copy_to(self, device: str) -> "Network":
        """Return a network with the same weights on another device."""
        runtime = replace(self.runtime, device=device)
        return Network(self.model, self.weights(), runtime, self._max_tokens)

    def dense(self) -> dict[str, tf.Tensor]:
        """Read every variable but the embedding, of which a batch needs only some rows."""
        return {
            name: tf.convert_to_tensor(variable)
            for name, variable in self.variables.items()
            if name != "embedding"
        }

    def look_up(self, ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Read the embedding once for each distinct token of int32[batch, time] ids.

        Returns int32[distinct] ids, their float32[distinct, width] vectors, and an
        int32[time, batch] index into those.
        """
        with tf.device(HOST):
            by_time = tf.transpose(ids)
            distinct, index = tf.unique(tf.reshape(by_time, [-1]))
            index = tf.reshape(index, tf.shape(by_time))
        return distinct, tf.gather(self.variables["embedding"], distinct), index

    def forward(
        self,
        dense: Mapping[str, tf.Tensor],
        vectors: tf.Tensor,
        index: tf.Tensor,
        lengths: tf.Tensor,
        seed: tf.Tensor | None = None,
    ) -> tf.Tensor:
        """Compute float32[batch, labels] logits from embedded tokens. Padding changes nothing.

        dense: from `dense`
        vectors, index: from `look_up`
        lengths: int32[batch], at least 1
        seed: int64[2] for dropout when training, and None when scoring
        """
        model = self.model
        whole_words = [tf.shape(vectors)[0], 1]
        vectors = _dropout(vectors, model.word_dropout, seed, _DropoutSite.WORDS, whole_words)
        vectors = _dropout(vectors, model.embedding_dropout, seed, _DropoutSite.EMBEDDING)

        states = {}  # float32[time, batch, units], in the order in which each direction reads
        for direction in directions(model):
            with tf.device(HOST):
                order = index if direction == "forward" else _reverse_time(index, lengths)
            lstm_weights = [dense[f"{direction}_{part}"] for part in LSTM_PARTS]
            states[direction] = self._lstm(
                vectors, order, *lstm_weights, is_training=seed is not None
            )

        with tf.device(HOST):
            is_real = tf.transpose(tf.sequence_mask(lengths, tf.shape(index)[0]))[..., None]
        pooled = []
        for direction in directions(model):
            pooled += _pool(model.pooling, states[direction], lengths, is_real)
        features = _dropout(tf.concat(pooled, axis=1), model.dropout, seed, _DropoutSite.POOLED)
        logits = features @ dense["output_kernel"] + dense["output_bias"]
        if model.pooling != "attention":
            return logits

        if model.bidirectional:
            states["backward"] = _reverse_time(states["backward"], lengths)
        joined = tf.concat(list(states.values()), axis=2)
        same_at_all_times = [1, tf.size(lengths), joined.shape[2]]
        joined = _dropout(joined, model.dropout, seed, _DropoutSite.ATTENTION, same_at_all_times)
        return logits + _attend(joined, is_real, dense)

    def logits(self, ids: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Score a batch of NumPy arrays. Returns float32[batch, labels].

        ids: int32[batch, time], padded on the right
        lengths: int32[batch], at least 1
        """
        with explained(), tf.device(HOST):
            return self._infer(ids, lengths).numpy()

    def inference(self, ids: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        """Do what `logits` does on tensors."""
        with tf.device(self.runtime.device):
            _, vectors, index = self.look_up(ids)
            return self.forward(self.dense(), vectors, index, lengths)


def _reverse_time(values: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
    """Reverse each text in [time, batch, ...] values, leaving its padding at the end."""
    return tf.reverse_sequence(values, lengths, seq_axis=0, batch_axis=1)


def _dropout(
    values: tf.Tensor,
    rate: float,
    seed: tf.Tensor | None,
    site: _DropoutSite,
    noise_shape: list | None = None,
) -> tf.Tensor:
    """Apply dropout if there is a seed. An axis of size 1 in `noise_shape` is dropped as one."""
    if seed is None or not rate:
        return values
    with tf.device(HOST):
        site_seed = seed + tf.constant([0, site * _SEEDS_PER_DROPOUT_SITE], tf.int64)
    return tf.nn.experimental.stateless_dropout(values, rate, site_seed, noise_shape=noise_shape)


def _pool(
    pooling: str, states: tf.Tensor, lengths: tf.Tensor, is_real: tf.Tensor
) -> list[tf.Tensor]:
    """Pool one direction's states over real tokens, into one or two float32[batch, units].

    states: float32[time, batch, units]
    is_real: bool[time, batch, 1], False on padding
    """
    if pooling == "last":
        with tf.device(HOST):
            last_tokens = tf.stack([lengths - 1, tf.range(tf.size(lengths))], axis=1)
        return [tf.gather_nd(states, last_tokens)]
    # Adding and multiplying by a mask is quicker than a `where` over all the states.
    highest = _over_time(tf.reduce_max, states + tf.where(is_real, 0.0, _STATE_PENALTY))
    if pooling == "attention":
        return [highest]
    sums = _over_time(tf.reduce_sum, states * tf.cast(is_real, tf.float32))
    return [sums / tf.cast(lengths, tf.float32)[:, None], highest]


def _attend(states: tf.Tensor, is_real: tf.Tensor, dense: Mapping[str, tf.Tensor]) -> tf.Tensor:
    """Let each label weigh the tokens' votes for it. Returns float32[batch, labels].

    states: float32[time, batch, directions * units]
    is_real: bool[time, batch, 1], False on padding
    """
    by_token = tf.reshape(states, [-1, states.shape[2]])
    labels = dense["output_bias"].shape[0]
    shape = tf.concat([tf.shape(states)[:2], [labels]], axis=0)
    keys = tf.reshape(by_token @ dense["key_kernel"], shape)
    votes = tf.reshape(by_token @ dense["vote_kernel"], shape)
    keys += tf.where(is_real, 0.0, _KEY_PENALTY)
    # A softmax over time, with the division left until after the sum.
    attention = tf.exp(keys - tf.stop_gradient(tf.reduce_max(keys, axis=0)))
    return _over_time(tf.reduce_sum, attention * votes) / _over_time(tf.reduce_sum, attention)


def _over_time(reduce: Callable[..., tf.Tensor], values: tf.Tensor) -> tf.Tensor:
    """Reduce the first axis. Without `keepdims`, the gradient works out a shape on the GPU."""
    return tf.squeeze(reduce(values, axis=0, keepdims=True), axis=0)


def take_slice(ids: tf.Tensor, lengths: tf.Tensor, number: int, count: int) -> BatchSlice:
    """Deal a batch's rows out to `count` slices, and return slice `number`.

    A slice that would be empty, which no kernel accepts, repeats the batch's last row at weight 0.

    ids: int32[batch, time]
    lengths: int32[batch]
    """
    batch_size = tf.size(lengths)
    rows = tf.range(tf.minimum(number, batch_size - 1), batch_size, count)
    slice_lengths = tf.gather(lengths, rows)
    weight = tf.where(number < batch_size, 1.0, 0.0)
    slice_ids = tf.gather(ids, rows)[:, : tf.reduce_max(slice_lengths)]
    return BatchSlice(rows, weight, slice_ids, slice_lengths)
