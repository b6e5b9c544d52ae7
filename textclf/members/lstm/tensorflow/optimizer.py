"""Adam, which can update only the embedding rows that a batch used."""

from collections.abc import Mapping
from typing import NamedTuple

import tensorflow as tf

from textclf.members.lstm.tensorflow.portable import sum_rows

_BETA_1, _BETA_2, _EPSILON = 0.9, 0.999, 1e-7


class Gradients(NamedTuple):
    dense: dict[str, tf.Tensor]
    ids: tf.Tensor  # int32[rows] of the embedding, repeats allowed
    rows: tf.Tensor  # float32[rows, width]


def add(parts: list[Gradients]) -> Gradients:
    if len(parts) == 1:
        return parts[0]
    return Gradients(
        {name: tf.add_n([part.dense[name] for part in parts]) for name in parts[0].dense},
        tf.concat([part.ids for part in parts], 0),
        tf.concat([part.rows for part in parts], 0),
    )


class Adam:
    """With `lazy`, an unused row keeps its value and moments; dense Adam would decay them."""

    def __init__(self, variables: Mapping[str, tf.Variable], lazy: bool, cores: int = 1) -> None:
        self._variables = variables
        self._lazy = lazy
        self._cores = cores
        self._moments = {
            name: (tf.Variable(tf.zeros(v.shape)), tf.Variable(tf.zeros(v.shape)))
            for name, v in variables.items()
        }

    def state(self) -> dict[str, tf.Variable]:
        """Return the weights under their names, and their moments under m/NAME and v/NAME."""
        pairs = ((name, zip("mv", own, strict=True)) for name, own in self._moments.items())
        return {**self._variables, **{f"{k}/{name}": v for name, own in pairs for k, v in own}}

    def apply(self, gradients: Gradients, rate: tf.Tensor, step: tf.Tensor) -> None:
        """Take step number `step`, counted from 1."""
        powers = [beta**step for beta in (_BETA_1, _BETA_2)]
        dense = dict(gradients.dense)
        if self._lazy:
            self._update_rows(gradients, rate * tf.sqrt(1 - powers[1]) / (1 - powers[0]))
        else:
            size = self._variables["embedding"].shape[0]
            dense["embedding"] = sum_rows(gradients.rows, gradients.ids, size)
        for name, gradient in dense.items():
            first, second = self._moments[name]
            tf.raw_ops.ResourceApplyAdam(
                var=self._variables[name].handle,
                m=first.handle,
                v=second.handle,
                beta1_power=powers[0],
                beta2_power=powers[1],
                lr=rate,
                beta1=_BETA_1,
                beta2=_BETA_2,
                epsilon=_EPSILON,
                grad=gradient,
            )

    def _update_rows(self, gradients: Gradients, rate: tf.Tensor) -> None:
        """Each core takes its share of the ids. All reads come first, since writes queue."""
        firsts, seconds = self._moments["embedding"]
        updates = []
        for core in range(self._cores):
            places = tf.cast(tf.where(gradients.ids % self._cores == core)[:, 0], tf.int32)
            places = tf.gather(places, tf.argsort(tf.gather(gradients.ids, places), stable=True))
            ids, segments = tf.unique(tf.gather(gradients.ids, places))
            gradient = tf.sparse.segment_sum(gradients.rows, places, segments)
            first = tf.gather(firsts, ids) * _BETA_1 + gradient * (1 - _BETA_1)
            second = tf.gather(seconds, ids) * _BETA_2 + tf.square(gradient) * (1 - _BETA_2)
            updates.append((ids, first, second, rate * first / (tf.sqrt(second) + _EPSILON)))
        for ids, first, second, change in updates:
            firsts.scatter_update(tf.IndexedSlices(first, ids))
            seconds.scatter_update(tf.IndexedSlices(second, ids))
            self._variables["embedding"].scatter_sub(tf.IndexedSlices(change, ids))
