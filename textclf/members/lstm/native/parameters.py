"""A network's weights in the padded layout of compiled code, and by name in Keras' layout."""

import math

import numpy as np

from textclf.members.lstm.native.records import ATTENTION, GATES, MEAN_MAX, POOLINGS, Shape
from textclf.members.lstm.weights import Architecture, directions
from textclf.native.arrays import round_up, zeros
from textclf.native.target import WIDTH_MULTIPLE

_FLAT_COLUMNS = 256


def padded_shape(model: Architecture, labels: int) -> Shape:
    """Return a network's sizes, padded."""
    width, units, labels = (
        round_up(size, WIDTH_MULTIPLE) for size in (model.embedding_size, model.units, labels)
    )
    pooling, count = POOLINGS[model.pooling], len(directions(model))
    states = count * units
    features = 2 * states if pooling == MEAN_MAX else states
    return Shape(width, units, count, labels, pooling, states, features)


class Parameters:
    """Zeros in the shape of all weights but the embedding, as views of one matrix, `flat`.

    One of these holds the weights, and others their gradient and moments.
    """

    def __init__(self, model: Architecture, labels: int) -> None:
        self._model, self._labels = model, labels
        self.shape = shape = padded_shape(model, labels)
        gates = GATES * shape.units
        shapes = [
            (shape.width, shape.directions * gates),
            (1, shape.directions * gates),
            (shape.directions, shape.units, gates),
            (shape.states, 2 * shape.labels) if shape.pooling == ATTENTION else (0, 0),
            (shape.features, shape.labels),
            (1, shape.labels),
        ]
        ends = np.cumsum([math.prod(size) for size in shapes]).tolist()
        self.flat = zeros((math.ceil(ends[-1] / _FLAT_COLUMNS), _FLAT_COLUMNS))
        pieces = np.split(self.flat.reshape(-1), ends)
        views = [piece.reshape(size) for piece, size in zip(pieces, shapes, strict=False)]
        self.kernel, self.bias, self.recurrent, self.attention, self.output, self.output_bias = (
            views
        )
        self._views = self._name_views()

    def layers(self) -> list[np.ndarray]:
        """Return the matrices of `Network.layers`."""
        backward = self.recurrent[1] if self.shape.directions > 1 else zeros((0, 0))
        return [self.kernel, self.recurrent[0], backward, self.attention]

    def named(self) -> dict[str, np.ndarray]:
        """Return copies in Keras' layout."""
        arrays: dict[str, np.ndarray] = {}
        for name, view in self._views.items():
            if name.endswith("bias"):
                arrays[name] = view.flatten()
            elif name.startswith(directions(self._model)):
                arrays[name] = view.copy().reshape(len(view), -1)
            else:
                arrays[name] = view.copy().reshape(-1, self._labels)
        return arrays

    def assign(self, name: str, value: np.ndarray) -> None:
        """Set one of the arrays that `named` returns."""
        self._views[name][:] = np.reshape(value, self._views[name].shape)

    def _name_views(self) -> dict[str, np.ndarray]:
        """Return views without the padding, which keep an axis for each gate or block of units."""
        shape, labels = self.shape, self._labels
        width, units = self._model.embedding_size, self._model.units
        by_gate = (-1, shape.directions, GATES, shape.units)
        views = {}
        for number, direction in enumerate(directions(self._model)):
            recurrent = self.recurrent[number].reshape(-1, GATES, shape.units)
            views[f"{direction}_kernel"] = self.kernel.reshape(by_gate)[:width, number, :, :units]
            views[f"{direction}_recurrent"] = recurrent[:units, :, :units]
            views[f"{direction}_bias"] = self.bias.reshape(by_gate)[0, number, :, :units]
        if shape.pooling == ATTENTION:
            attention = self.attention.reshape(-1, shape.units, 2, shape.labels)
            views["key_kernel"] = attention[:, :units, 0, :labels]
            views["vote_kernel"] = attention[:, :units, 1, :labels]
        output = self.output.reshape(-1, shape.units, shape.labels)
        views["output_kernel"] = output[:, :units, :labels]
        views["output_bias"] = self.output_bias[0, :labels]
        return views
