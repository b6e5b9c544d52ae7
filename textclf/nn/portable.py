"""The portable LSTM kernel: Keras' arithmetic and weights, in few and large TensorFlow ops.

Each distinct token is projected once, and the backward pass is written out, so that a time step
costs one small matrix product each way. Nothing is masked: padding is on the right, so it never
reaches a real token's state, and the states over it are left to the caller to ignore.
"""

from collections.abc import Callable

import tensorflow as tf

_Gradients = tuple[tf.Tensor, tf.Tensor, tf.Tensor, tf.Tensor]


def lstm(
    vectors: tf.Tensor,
    index: tf.Tensor,
    kernel: tf.Tensor,
    recurrent: tf.Tensor,
    bias: tf.Tensor,
    dtype: tf.DType = tf.float32,
) -> tf.Tensor:
    """Run an LSTM over rows of `vectors`.

    vectors: float32[distinct, width]
    index: int32[time, batch], into `vectors`
    dtype: of the matrix products' operands; gates and cell states are float32 regardless
    Returns float32[time, batch, units].
    """
    units = recurrent.shape[0]

    @tf.custom_gradient
    def run(
        vectors: tf.Tensor, kernel: tf.Tensor, recurrent: tf.Tensor, bias: tf.Tensor
    ) -> tuple[tf.Tensor, Callable[[tf.Tensor], _Gradients]]:
        vectors, kernel, recurrent = (tf.cast(x, dtype) for x in (vectors, kernel, recurrent))
        projected = tf.nn.bias_add(tf.cast(vectors @ kernel, tf.float32), bias)
        states, kept = _forward(projected, index, recurrent)

        def gradients(d_states: tf.Tensor) -> _Gradients:
            d_gates = _backward(tf.convert_to_tensor(d_states), kept, _swap_gates(recurrent))
            before = tf.pad(tf.cast(states[:-1], dtype), [(1, 0), (0, 0), (0, 0)])
            d_recurrent = tf.matmul(tf.reshape(before, [-1, units]), d_gates, transpose_a=True)
            d_projected = sum_rows(d_gates, tf.reshape(index, [-1]), tf.shape(vectors)[0])
            d_vectors = tf.matmul(d_projected, _swap_gates(kernel), transpose_b=True)
            d_kernel = tf.matmul(vectors, d_projected, transpose_a=True)
            d_bias = tf.reduce_sum(tf.cast(d_projected, tf.float32), 0)
            d_weights = [_swap_gates(tf.cast(d, tf.float32)) for d in (d_kernel, d_recurrent)]
            return tf.cast(d_vectors, tf.float32), d_weights[0], d_weights[1], _swap_gates(d_bias)

        return states, gradients

    return run(vectors, kernel, recurrent, bias)


def sum_rows(values: tf.Tensor, groups: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    """Sum rows by group, three times sooner than `unsorted_segment_sum` and in float32 always."""
    order = tf.argsort(groups, stable=True)
    return tf.sparse.segment_sum(values, order, tf.gather(groups, order), num_segments=count)


def _swap_gates(weights: tf.Tensor) -> tf.Tensor:
    """Convert between Keras' gate order (i, f, g, o) and LSTMBlockCellGrad's (i, g, f, o)."""
    i, second, third, o = tf.split(weights, 4, -1)
    return tf.concat([i, third, second, o], -1)


def _forward(
    projected: tf.Tensor, index: tf.Tensor, recurrent: tf.Tensor
) -> tuple[tf.Tensor, list[tf.TensorArray]]:
    """Return the states, and each step's gates, previous cell and squashed cell."""
    steps, units = tf.shape(index)[0], recurrent.shape[0]
    zeros = tf.zeros([tf.shape(index)[1], units])

    def step(t: tf.Tensor, h: tf.Tensor, c: tf.Tensor, kept: list[tf.TensorArray]) -> tuple:
        carried = tf.cast(tf.cast(h, recurrent.dtype) @ recurrent, tf.float32)
        i, f, g, o = tf.split(tf.gather(projected, index[t]) + carried, 4, 1)
        i, f, g, o = tf.sigmoid(i), tf.sigmoid(f), tf.tanh(g), tf.sigmoid(o)
        cell = f * c + i * g
        squashed = tf.tanh(cell)
        h = o * squashed
        values = (h, i, f, g, o, c, squashed)
        return t + 1, h, cell, [array.write(t, v) for array, v in zip(kept, values, strict=True)]

    arrays = [tf.TensorArray(tf.float32, steps, element_shape=[None, units]) for _ in range(7)]
    *_, (states, *kept) = tf.while_loop(
        lambda t, *_: t < steps, step, (0, zeros, zeros, arrays), parallel_iterations=1
    )
    return states.stack(), kept


def _backward(d_states: tf.Tensor, kept: list[tf.TensorArray], recurrent: tf.Tensor) -> tf.Tensor:
    """Return the gradient before the gates' activations, [time * batch, 4 * units]."""
    steps, rows, units = tf.shape(d_states)[0], tf.shape(d_states)[1], recurrent.shape[0]
    zeros, peephole = tf.zeros([rows, units]), tf.zeros([units])
    transposed = tf.transpose(recurrent)
    unused = {  # The fused op checks these for shape, and reads none of them.
        "x": tf.zeros([rows, 1]),
        "w": tf.zeros([1 + units, 4 * units]),
        "b": tf.zeros([4 * units]),
        **dict.fromkeys(("h_prev", "cs"), zeros),
        **dict.fromkeys(("wci", "wcf", "wco"), peephole),
    }

    def step(t: tf.Tensor, d_h: tf.Tensor, d_c: tf.Tensor, out: tf.TensorArray) -> tuple:
        names = ("i", "f", "ci", "o", "cs_prev", "co")
        values = {name: array.read(t) for name, array in zip(names, kept, strict=True)}
        d_c, d_gates, *_ = tf.raw_ops.LSTMBlockCellGrad(
            **values, **unused, cs_grad=d_c, h_grad=d_h + d_states[t], use_peephole=False
        )
        d_gates = tf.cast(d_gates, recurrent.dtype)
        return t - 1, tf.cast(d_gates @ transposed, tf.float32), d_c, out.write(t, d_gates)

    out = tf.TensorArray(recurrent.dtype, steps, element_shape=[None, 4 * units])
    *_, out = tf.while_loop(
        lambda t, *_: t >= 0, step, (steps - 1, zeros, zeros, out), parallel_iterations=1
    )
    return tf.reshape(out.stack(), [-1, 4 * units])
