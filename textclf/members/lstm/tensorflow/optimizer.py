"""Adam, which can update only the embedding rows that a batch used."""

from collections.abc import Mapping
from typing import NamedTuple

import tensorflow as tf

from textclf.members.lstm.tensorflow.runtime import HOST
from textclf.members.lstm.weights import ADAM_BETA_1, ADAM_BETA_2, ADAM_EPSILON


class Gradients(NamedTuple):
    """A network's gradients, with the embedding's given only for the rows that were used."""

    dense: dict[str, tf.Tensor]  # of every other variable, by name
    ids: tf.Tensor  # int32[rows] of the embedding, repeats allowed
    rows: tf.Tensor  # float32[rows, width]


class _Moments(NamedTuple):
    """Adam's running means for one variable."""

    first: tf.Variable  # of the gradient
    second: tf.Variable  # of its square


def add(parts: list[Gradients]) -> Gradients:
    """Sum the gradients of a batch's parts. Embedding rows are only joined, to be summed later."""
    with tf.device(HOST):
        ids = tf.concat([part.ids for part in parts], axis=0)
    return Gradients(
        {name: tf.add_n([part.dense[name] for part in parts]) for name in parts[0].dense},
        ids,
        tf.concat([part.rows for part in parts], axis=0),
    )


class Adam:
    """The Adam optimizer, for a network's variables by name.

    lazy: an embedding row that a batch did not use keeps its value and its moments
    """

    def __init__(self, variables: Mapping[str, tf.Variable], lazy: bool) -> None:
        self._variables = variables
        self._lazy = lazy
        self._moments = {
            name: _Moments(
                first=tf.Variable(tf.zeros(variable.shape)),
                second=tf.Variable(tf.zeros(variable.shape)),
            )
            for name, variable in variables.items()
        }

    def state(self) -> dict[str, tf.Variable]:
        """Return the weights under their names, and their moments under m/NAME and v/NAME."""
        state = dict(self._variables)
        for name, moments in self._moments.items():
            state[f"m/{name}"] = moments.first
            state[f"v/{name}"] = moments.second
        return state

    def apply(self, gradients: Gradients, rate: tf.Tensor, step: tf.Tensor) -> None:
        """Update the variables by one step.

        rate: float32, the learning rate
        step: float32, the step's number, counted from 1
        """
        beta_1_power, beta_2_power = ADAM_BETA_1**step, ADAM_BETA_2**step
        dense = dict(gradients.dense)
        if self._lazy:
            bias_corrected_rate = rate * tf.sqrt(1 - beta_2_power) / (1 - beta_1_power)
            self._update_used_rows(gradients, bias_corrected_rate)
        else:
            vocabulary_size = self._variables["embedding"].shape[0]
            dense["embedding"] = tf.math.unsorted_segment_sum(
                gradients.rows, gradients.ids, vocabulary_size
            )
        for name, gradient in dense.items():
            tf.raw_ops.ResourceApplyAdam(
                var=self._variables[name].handle,
                m=self._moments[name].first.handle,
                v=self._moments[name].second.handle,
                beta1_power=beta_1_power,
                beta2_power=beta_2_power,
                lr=rate,
                beta1=ADAM_BETA_1,
                beta2=ADAM_BETA_2,
                epsilon=ADAM_EPSILON,
                grad=gradient,
            )

    def _update_used_rows(self, gradients: Gradients, rate: tf.Tensor) -> None:
        """Update the embedding's rows that have a gradient, and their moments."""
        moments = self._moments["embedding"]
        with tf.device(HOST):
            ids, places = tf.unique(gradients.ids)
            count = tf.size(ids)
        gradient = tf.math.unsorted_segment_sum(gradients.rows, places, count)
        first = tf.gather(moments.first, ids) * ADAM_BETA_1 + gradient * (1 - ADAM_BETA_1)
        second = tf.gather(moments.second, ids) * ADAM_BETA_2 + tf.square(gradient) * (
            1 - ADAM_BETA_2
        )
        moments.first.scatter_update(tf.IndexedSlices(first, ids))
        moments.second.scatter_update(tf.IndexedSlices(second, ids))
        decrease = rate * first / (tf.sqrt(second) + ADAM_EPSILON)
        self._variables["embedding"].scatter_sub(tf.IndexedSlices(decrease, ids))
