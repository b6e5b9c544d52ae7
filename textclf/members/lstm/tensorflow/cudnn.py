"""cuDNN's LSTM as a kernel, and which cards it runs on."""

from importlib import metadata

import tensorflow as tf

_CUDNN_PACKAGE = "nvidia-cudnn-cu12"  # that TensorFlow's wheels are built for
_FIRST_WITHOUT_OLD_CARDS = (9, 11)
_TURING = (7, 5)  # a compute capability
OLD_CARD = (
    "cuDNN 9.11 and newer do not run on a card from before Turing. For cuDNN, run: "
    f"pip install '{_CUDNN_PACKAGE}<9.11'"
)


def supports(gpu: tf.config.PhysicalDevice) -> bool:
    """Tell whether the installed cuDNN runs on a card. One of unknown version counts as new."""
    if _capability(gpu) >= _TURING:
        return True
    versions = [found.version for found in metadata.distributions(name=_CUDNN_PACKAGE)]
    return any(tuple(map(int, v.split(".")[:2])) < _FIRST_WITHOUT_OLD_CARDS for v in versions)


def _capability(gpu: tf.config.PhysicalDevice) -> tuple[int, int]:
    return tf.config.experimental.get_device_details(gpu).get("compute_capability", (0, 0))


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
