"""Networks and batches of awkward shapes. Run as a module, this computes them for test_targets."""

import pickle
import sys
from typing import NamedTuple

import numpy as np

from textclf.members.epochs.learner import Batch, Schedule
from textclf.members.lstm.native.learner import NativeLearner
from textclf.members.lstm.weights import Architecture, initial_weights

# The largest relative error of a gradient.
TOLERANCES = {"float32": 1e-4, "int16": 5e-3, "bfloat16": 5e-2}
FREQUENCY, RARE_LABEL_WEIGHT, TRUE_LABEL_WEIGHT = 0.2, 0.5, 2.0


class Case(NamedTuple):
    model: Architecture
    weights: dict
    batch: Batch

    def trainer(self, precision="float32", cores=2, **settings):
        config = Schedule(rare_label_weight=RARE_LABEL_WEIGHT, **settings)
        frequencies = np.full(self.batch.targets.shape[1], FREQUENCY)
        return NativeLearner(self.model, self.weights, config, frequencies, 10, 0, precision, cores)


def make_case(lengths, vocabulary=30, labels=4, seed=0, **model):
    """The table's first and last ids are among the tokens, and the padding is no valid id."""
    model = Architecture(**{"embedding_size": 6, "units": 5, "dropout": 0.0} | model)
    rng, lengths = np.random.default_rng(seed), np.array(lengths, np.int32)
    shapes = initial_weights(model, vocabulary, np.full(labels, FREQUENCY), 0)
    spread = 1.5 / np.sqrt(max(model.units, model.embedding_size))
    weights = {name: rng.normal(0, spread, w.shape).astype("float32") for name, w in shapes.items()}
    weights["embedding"] /= np.float32(spread)
    ids = rng.integers(0, vocabulary, (len(lengths), lengths.max()), "int32")
    ids[0, 0], ids[-1, lengths[-1] - 1] = 0, vocabulary - 1
    ids[np.arange(ids.shape[1]) >= lengths[:, None]] = -7
    targets = (rng.random((len(lengths), labels)) < 0.3).astype("float32")
    return Case(model, weights, Batch(ids, lengths, targets, None))


def gradients(trainer, batch):
    """Return the loss, and every gradient in Keras' layout."""
    loss, rows = trainer.compute_gradients(batch)
    embedding = np.zeros(trainer.weights()["embedding"].shape, np.float32)
    embedding[rows.ids] = rows.rows[:, : embedding.shape[1]]
    return loss, {"embedding": embedding, **trainer.gradient.named()}


def assert_close(found, expected, tolerance):
    assert found.keys() == expected.keys()
    floor = 1e-2 * max(np.linalg.norm(gradient) for gradient in expected.values())
    for name, gradient in expected.items():
        error = np.linalg.norm(found[name] - gradient)
        assert error <= tolerance * max(np.linalg.norm(gradient), floor), name


def awkward_cases():
    dropouts = {"dropout": 0.3, "word_dropout": 0.2, "embedding_dropout": 0.2}
    shapes = [
        {"lengths": [1], "vocabulary": 1, "labels": 1, "units": 1, "embedding_size": 1},
        {"lengths": [40, 3, 17, *[1] * 14], "vocabulary": 400, "labels": 33, **dropouts},
        {"lengths": [16] * 24, "vocabulary": 900, "units": 33, "embedding_size": 64},
    ]
    return [
        make_case(**shape, pooling=pooling, bidirectional=bidirectional)
        for shape in shapes
        for pooling in ("last", "mean_max", "attention")
        for bidirectional in (False, True)
    ]


def results(precision):
    """Return each awkward case's logits and gradients, and its weights after two steps."""
    found = []
    for case in awkward_cases():
        trainer = case.trainer(precision, cores=3)
        before = trainer.logits(*case.batch[:2]), gradients(trainer, case.batch)[1]
        trainer.train(case.batch)
        trainer.train(case.batch)
        found.append((*before, trainer.logits(*case.batch[:2])))
    return found


if __name__ == "__main__":
    from textclf.native.target import INSTRUCTION_SET

    computed = {precision: results(precision) for precision in TOLERANCES}
    sys.stdout.buffer.write(pickle.dumps((INSTRUCTION_SET, computed)))
