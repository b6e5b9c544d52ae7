"""cuDNN's LSTM on the CPU, from the equations and the layout in NVIDIA's documentation."""

import tensorflow as tf


def cudnn_rnn(input, input_h, input_c, params, sequence_lengths, time_major, is_training, rnn_mode):
    """Stand in for `tf.raw_ops.CudnnRNNV3`, with one layer and rows of the full length."""
    assert rnn_mode == "lstm"
    inputs = input if time_major else tf.transpose(input, [1, 0, 2])
    width, units = inputs.shape[2], input_h.shape[2]
    sizes = [units * width] * 4 + [units * units] * 4 + [units] * 8
    pieces = tf.split(params, sizes)

    def step(state, x):
        h, c = state
        i, f, new, o = (
            tf.matmul(x, tf.reshape(pieces[gate], [units, width]), transpose_b=True)
            + tf.matmul(h, tf.reshape(pieces[4 + gate], [units, units]), transpose_b=True)
            + pieces[8 + gate]
            + pieces[12 + gate]
            for gate in range(4)
        )
        c = tf.sigmoid(f) * c + tf.sigmoid(i) * tf.tanh(new)
        return tf.sigmoid(o) * tf.tanh(c), c

    is_full = tf.debugging.assert_equal(sequence_lengths, tf.shape(inputs)[0])
    with tf.control_dependencies([is_full]):
        start = tuple(tf.reshape(state, [-1, units]) for state in (input_h, input_c))
    states, cells = tf.scan(step, inputs, start)
    last = [tf.reshape(values[-1], tf.shape(input_h)) for values in (states, cells)]
    return states if time_major else tf.transpose(states, [1, 0, 2]), *last, None, None
