"""The portable LSTM kernel: Keras' arithmetic and weights, in few and large TensorFlow ops.

Each distinct token is projected once, and the backward pass is written out, so that a time step
costs one small matrix product and one elementwise function each way. Nothing is masked: padding
is on the right, so it never reaches a real token's state, and callers ignore the states over it.

Names follow the literature: `h` is the hidden state and `c` the cell state; `i`, `f`, `g` and `o`
are the input, forget, cell and output gates; `d_x` is the gradient of the loss with respect to `x`.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import tensorflow as tf

_SIZES_PER_DOUBLING = 8
_POWERS_OF_TWO = [2**power for power in range(24)]


class PortableLSTM:
    """Runs an LSTM on weights that it is handed, on any device.

    dtype: of the matrix products. Activations, cell states and sums are float32 regardless.
    trains: False leaves the gradient out, as a SavedModel needs
    fuse: compile the elementwise functions with XLA, which pays once a shape recurs often
    """

    def __init__(
        self, dtype: tf.DType = tf.float32, trains: bool = False, fuse: bool = False
    ) -> None:
        self._trains = trains
        self._dtype = dtype
        compiled: Any = partial(tf.function, jit_compile=True, autograph=False)
        self._cell = compiled(_cell) if fuse else _cell
        self._cell_gradient = compiled(_cell_gradient) if fuse else _cell_gradient

    def __call__(self, vectors: tf.Tensor, index: tf.Tensor, *weights: tf.Tensor) -> tf.Tensor:
        """Run the LSTM over a batch, and return its states, float32[time, batch, units].

        vectors: float32[distinct, width]
        index: int32[time, batch], into `vectors`
        weights: Keras' kernel, recurrent kernel and bias
        """

        def run(*inputs: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], list[tf.Tensor]]]:
            vectors, kernel, recurrent = (tf.cast(x, self._dtype) for x in inputs[:3])
            bias, distinct = inputs[3], tf.shape(vectors)[0]
            vectors = tf.pad(vectors, [(0, _round_up(distinct) - distinct), (0, 0)])
            states, saved = self._forward(vectors @ kernel, index, recurrent, bias)

            def gradients(d_states: tf.Tensor) -> list[tf.Tensor]:
                d_gates, previous_h = self._backward(d_states, saved, recurrent, bias)
                d_projected = sum_rows(d_gates, tf.reshape(index, [-1]), tf.shape(vectors)[0])
                d_vectors = tf.matmul(d_projected, kernel, transpose_b=True)[:distinct]
                d_kernel = tf.matmul(vectors, d_projected, transpose_a=True)
                d_recurrent = tf.matmul(previous_h, d_gates, transpose_a=True)
                d_bias = (tf.ones([1, tf.shape(vectors)[0]], self._dtype) @ d_projected)[0]
                return [tf.cast(d, tf.float32) for d in (d_vectors, d_kernel, d_recurrent, d_bias)]

            return states, gradients

        if self._trains:
            return tf.custom_gradient(run)(vectors, *weights)
        states, _ = run(vectors, *weights)
        return states

    def _forward(
        self, projected: tf.Tensor, index: tf.Tensor, recurrent: tf.Tensor, bias: tf.Tensor
    ) -> tuple[tf.Tensor, list[tf.TensorArray]]:
        """Return the states, and each step's gates before activation and its previous h and c."""
        steps, rows, units = tf.shape(index)[0], tf.shape(index)[1], recurrent.shape[0]

        def step(t: tf.Tensor, h: tf.Tensor, c: tf.Tensor, arrays: list[tf.TensorArray]) -> tuple:
            state, next_h, next_c, gates = self._cell(
                tf.gather(projected, index[t]), h @ recurrent, bias, c
            )
            values = zip(arrays, (state, gates, h, c), strict=True)
            return t + 1, next_h, next_c, [array.write(t, value) for array, value in values]

        arrays = [
            tf.TensorArray(tf.float32, steps, element_shape=[None, units]),
            tf.TensorArray(self._dtype, steps, element_shape=[None, 4 * units]),
            tf.TensorArray(self._dtype, _round_up(steps), element_shape=[None, units]),
            tf.TensorArray(tf.float32, steps, element_shape=[None, units]),
        ]
        first = (0, tf.zeros([rows, units], self._dtype), tf.zeros([rows, units]), arrays)
        *_, (states, *saved) = tf.while_loop(
            lambda t, *_: t < steps, step, first, parallel_iterations=1
        )
        return states.stack(), saved

    def _backward(
        self,
        d_states: tf.Tensor,
        saved: list[tf.TensorArray],
        recurrent: tf.Tensor,
        bias: tf.Tensor,
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Return the gates' gradients and the previous states, one row a token and then zeros."""
        d_states = tf.convert_to_tensor(d_states)
        steps, rows, units = tf.shape(d_states)[0], tf.shape(d_states)[1], recurrent.shape[0]
        gates, previous_h, previous_c = saved
        transposed = tf.transpose(recurrent)

        def step(t: tf.Tensor, d_h: tf.Tensor, d_c: tf.Tensor, out: tf.TensorArray) -> tuple:
            d_gates, d_c = self._cell_gradient(
                gates.read(t), bias, previous_c.read(t), d_states[t], d_h, d_c
            )
            return t - 1, d_gates @ transposed, d_c, out.write(t, d_gates)

        out = tf.TensorArray(self._dtype, _round_up(steps), element_shape=[None, 4 * units])
        last = (steps - 1, tf.zeros([rows, units], self._dtype), tf.zeros([rows, units]), out)
        *_, out = tf.while_loop(lambda t, *_: t >= 0, step, last, parallel_iterations=1)
        d_gates = tf.reshape(out.stack(), [-1, 4 * units])
        return d_gates, tf.reshape(previous_h.stack(), [-1, units])


def sum_rows(values: tf.Tensor, groups: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    """Sum rows by group, three times sooner than `unsorted_segment_sum` and in float32 always.

    values: [rows, width]
    groups: int32[rows], each below `count`
    Returns [count, width].
    """
    order = tf.argsort(groups, stable=True)
    return tf.sparse.segment_sum(values, order, tf.gather(groups, order), num_segments=count)


def _round_up(size: tf.Tensor) -> tf.Tensor:
    """Round a size up to one of a few: oneDNN keeps code and buffers for each shape it meets."""
    powers = tf.constant(_POWERS_OF_TWO)
    multiple = tf.reduce_max(tf.where(_SIZES_PER_DOUBLING * powers <= size, powers, 1))
    return size + (-size) % multiple


def _sigmoid(x: tf.Tensor) -> tf.Tensor:
    """Compute the sigmoid through tanh, which is quicker in XLA."""
    return 0.5 * tf.tanh(0.5 * x) + 0.5


def _activate(gates: tf.Tensor, bias: tf.Tensor, c: tf.Tensor) -> tuple[tf.Tensor, ...]:
    """Return the four activated gates, and the next cell state."""
    i, f, g, o = tf.split(tf.cast(gates, tf.float32) + bias, 4, 1)
    i, f, g, o = _sigmoid(i), _sigmoid(f), tf.tanh(g), _sigmoid(o)
    return i, f, g, o, f * c + i * g


def _cell(
    projected: tf.Tensor, carried: tf.Tensor, bias: tf.Tensor, c: tf.Tensor
) -> tuple[tf.Tensor, ...]:
    """Take one time step. Returns h, h in the products' dtype, c, and the gates to save."""
    gates = projected + carried
    *_, o, c = _activate(gates, bias, c)
    h = o * tf.tanh(c)
    return h, tf.cast(h, gates.dtype), c, gates


def _cell_gradient(
    gates: tf.Tensor,
    bias: tf.Tensor,
    c: tf.Tensor,
    d_state: tf.Tensor,
    d_h: tf.Tensor,
    d_c: tf.Tensor,
) -> tuple[tf.Tensor, tf.Tensor]:
    """Take one time step back. Returns the gradients of the gates and of the previous c."""
    # Activating the gates again is quicker than fetching them from memory.
    i, f, g, o, next_c = _activate(gates, bias, c)
    squashed = tf.tanh(next_c)
    d_h = d_state + tf.cast(d_h, tf.float32)
    d_c += d_h * o * (1 - squashed * squashed)
    d_gates = [
        d_c * g * i * (1 - i),
        d_c * c * f * (1 - f),
        d_c * i * (1 - g * g),
        d_h * squashed * o * (1 - o),
    ]
    return tf.concat([tf.cast(d, gates.dtype) for d in d_gates], 1), d_c * f
