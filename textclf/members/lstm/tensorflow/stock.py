"""Keras' own LSTM layer as a kernel: stock or unrolled."""

import keras
import tensorflow as tf


class StockLSTM:
    """Runs Keras' LSTM layer on weights that it is handed, so that all kernels share one set.

    width: of a token's vector
    unroll: pad every batch to this many time steps and write each out, or None for a loop
    """

    def __init__(self, width: int, units: int, unroll: int | None) -> None:
        self._unroll = unroll
        self._layer = keras.layers.LSTM(
            units, return_sequences=True, use_cudnn=False, unroll=bool(unroll), dtype="float32"
        )
        self._layer.build((None, unroll, width))
        self._seed_state = [variable.value for variable in self._layer.non_trainable_variables]

    def __call__(
        self, vectors: tf.Tensor, index: tf.Tensor, *weights: tf.Tensor, is_training: bool
    ) -> tf.Tensor:
        """Run the LSTM over a batch, and return its states, float32[time, batch, units].

        It needs no mask: padding is on the right, and callers ignore the states over it.

        vectors: float32[distinct, width]
        index: int32[time, batch], into `vectors`
        weights: Keras' kernel, recurrent kernel and bias
        is_training: whether a gradient will be asked for, which makes no difference here
        """
        steps = tf.shape(index)[0]
        if self._unroll:
            index = tf.pad(index, [(0, self._unroll - steps), (0, 0)])
            index = tf.ensure_shape(index, [self._unroll, None])
        inputs = tf.gather(vectors, tf.transpose(index))
        states, _ = self._layer.stateless_call(weights, self._seed_state, inputs)
        return tf.transpose(states, [1, 0, 2])[:steps]
