"""Fill the cache of compiled code: python -m textclf.members.lstm.native [PRECISION [PROGRAM]]"""

import sys

import numpy as np

from textclf.members.epochs.learner import Batch, Schedule
from textclf.members.lstm.native.learner import NativeLearner
from textclf.members.lstm.weights import Architecture, initial_weights


def compile_programs(precision: str = "int16", only: str | None = None) -> None:
    """Train and predict on one token. Types do not depend on sizes, so that serves any network."""
    model, frequencies = Architecture(embedding_size=1, units=1), np.array([0.5])
    weights = initial_weights(model, 1, frequencies, 0)
    learner = NativeLearner(model, weights, Schedule(), frequencies, 1, 0, precision, 1)
    batch = Batch(np.zeros((1, 1)), np.ones(1), np.zeros((1, 1)), None)
    if only in (None, "add_gradients"):
        learner.train(batch)
    if only in (None, "predict"):
        learner.logits(batch.ids, batch.lengths)


if __name__ == "__main__":
    compile_programs(*sys.argv[1:])
