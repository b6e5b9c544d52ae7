"""TensorFlow's real trial, in which cuDNN's emulation on the CPU stands in for a card."""

from tests.members.lstm.emulation import cudnn_rnn, tf
from textclf.members.lstm.tensorflow import trial


@tf.custom_gradient
def as_tf32(values):
    def cut(own):
        return tf.bitcast(tf.bitwise.bitwise_and(tf.bitcast(own, tf.int32), -(2**13)), tf.float32)

    return cut(values), cut


@tf.custom_gradient
def with_wrong_gradient(values):
    return tf.identity(values), lambda gradient: 1.1 * gradient


def count_cards():
    return 1


def work(card, behaviour, settings):
    tf.config.set_soft_device_placement(True)
    change = {"rounds": as_tf32, "wrong gradient": with_wrong_gradient}.get(behaviour)
    if change:  # Otherwise the real op is called, which no CPU has.
        tf.raw_ops.CudnnRNNV3 = lambda input, params, **others: cudnn_rnn(
            change(input), params=change(params), **others
        )
    trial.least_seconds = lambda step: (step(), 2.0 if card is None else 1.0)[1]
    return trial.work(card, settings)
