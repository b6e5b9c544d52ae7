"""cuDNN's LSTM as a kernel."""

import tensorflow as tf


class CudnnLSTM:
    """Calls cuDNN on weights that are laid out as Keras lays them out.

    It keeps to float32: TensorFlow's op accepts bfloat16, but gives no 16-bit LSTM for it.
    """

    def __init__(self, units: int) -> None:
        self._units = units

    def __call__(
        self, vectors: tf.Tensor, index: tf.Tensor, *weights: tf.Tensor, is_training: bool
    ) -> tf.Tensor:
        """Do what `StockLSTM` does.

        TensorFlow takes cuDNN's slower, padded path unless the batch is time-major and all its
        rows have the full length. They may as well: callers ignore the states over the padding.
        """
        steps, rows = tf.unstack(tf.shape(index))
        start = tf.zeros([1, rows, self._units])
        states = tf.raw_ops.CudnnRNNV3(
            input=tf.gather(vectors, index),
            input_h=start,
            input_c=start,
            params=_packed(*weights),
            sequence_lengths=tf.fill([rows], steps),
            rnn_mode="lstm",
            is_training=is_training,  # which keeps every step's gates for the gradient
            time_major=True,
        )[0]
        return tf.ensure_shape(states, [None, None, self._units])


def _packed(kernel: tf.Tensor, recurrent: tf.Tensor, bias: tf.Tensor) -> tf.Tensor:
    """Return cuDNN's one vector: each gate's matrices with a row for each unit, then two biases."""
    matrices = [tf.reshape(tf.transpose(matrix), [-1]) for matrix in (kernel, recurrent)]
    return tf.concat([*matrices, tf.zeros(bias.shape), bias], axis=0)
