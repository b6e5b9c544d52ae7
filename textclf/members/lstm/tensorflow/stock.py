"""Keras' own LSTM layer as a kernel: stock, unrolled, or on cuDNN."""

import keras
import tensorflow as tf


class StockLSTM:
    """Runs the layer on weights that it is handed, so that all kernels share one set."""

    def __init__(self, width: int, units: int, cudnn: bool, unroll: int | None) -> None:
        self._unroll = unroll
        self._layer = keras.layers.LSTM(
            units, return_sequences=True, use_cudnn=cudnn, unroll=bool(unroll), dtype="float32"
        )
        self._layer.build((None, unroll, width))
        self._state = [variable.value for variable in self._layer.non_trainable_variables]

    def __call__(self, vectors: tf.Tensor, index: tf.Tensor, *weights: tf.Tensor) -> tf.Tensor:
        """Take and return what `PortableLSTM` does. Like it, this needs no mask."""
        steps = tf.shape(index)[0]
        if self._unroll:
            index = tf.pad(index, [(0, self._unroll - steps), (0, 0)])
            index = tf.ensure_shape(index, [self._unroll, None])
        inputs = tf.gather(vectors, tf.transpose(index))
        states, _ = self._layer.stateless_call(weights, self._state, inputs)
        return tf.transpose(states, [1, 0, 2])[:steps]
