"""The bag-of-words network's training and prediction, as compiled code."""

from typing import NamedTuple, Self

import numpy as np

from textclf.native.arrays import Matrix, round_up, zeros
from textclf.native.program import Program

BATCH = 128  # documents between two updates of the output layer
WIDTH_MULTIPLE = 64  # four of the widest vectors, which the loops take at once
_NEVER = -30  # the bias of a label that only pads


class Network(NamedTuple):
    """The weights. The width and the labels are multiples of `WIDTH_MULTIPLE`."""

    table: np.ndarray  # [features, width], each feature's vector
    kernel: np.ndarray  # float32[width + 1, labels], with the bias as its last row


class Optimiser(NamedTuple):
    """What training keeps beside the weights."""

    squares: np.ndarray  # float32[features], Adagrad's sum for each row of the table
    gradient: np.ndarray  # float32, like the kernel
    mean: np.ndarray  # Adam's two moments of that
    square: np.ndarray


class Rates(NamedTuple):
    """The settings of one stretch of training."""

    table: float
    kernel: float
    word_dropout: float
    seed: int


class Scratch(NamedTuple):
    """Room for one document."""

    features: np.ndarray  # int32[its entries + 1]
    values: np.ndarray  # float32, as many
    hidden: np.ndarray  # float32[2, width]: the activations, and their gradient
    units: np.ndarray  # int32[width + 1]: those that are active
    errors: np.ndarray  # float32[1, labels]

    @classmethod
    def of(cls, network: Network, documents: Matrix) -> Self:
        """Make room for any of some documents."""
        most, width = int(np.diff(documents.starts).max(initial=0)) + 1, network.table.shape[1]
        lists = np.zeros(most, np.int32), zeros(most), zeros((2, width))
        return cls(*lists, np.zeros(width + 1, np.int32), zeros((1, network.kernel.shape[1])))


def pad(kernel: np.ndarray) -> np.ndarray:
    """Return an output layer as `Network` holds it."""
    padded = zeros((len(kernel), round_up(kernel.shape[1], WIDTH_MULTIPLE)))
    padded[-1] = _NEVER
    padded[:, : kernel.shape[1]] = kernel
    return padded


descend = Program(f"{__name__}.steps", "descend")
predict = Program(f"{__name__}.steps", "predict")
