"""The work of TensorFlow's trial: the network on a card, and on the kernel that the CPU has."""

from dataclasses import replace

import numpy as np

from textclf.members.epochs.learner import Batch, Learner, Schedule
from textclf.members.lstm.settings import KernelSettings, cpu_kernel, gpu_kernel, native_precision
from textclf.members.lstm.tensorflow import runtime
from textclf.members.lstm.tensorflow.learner import KerasLearner
from textclf.members.lstm.tensorflow.network import Network
from textclf.members.lstm.weights import Architecture, initial_weights
from textclf.system.cards.trial import Result, least_seconds, random_documents

_LABELS, _VOCABULARY, _WIDTH = 150, 20_000, Architecture().embedding_size
_TIMED_STEPS = 5
_SMALL, _USUAL = (16, 40), (128, 128)  # a batch's documents, and its longest one's tokens
_TOTAL_STEPS = 100_000  # so that the rate never falls to zero
_SMOOTH = Architecture(dropout=0.0, pooling="last", bidirectional=True)
# Rounding may move a maximum, and with it a whole gradient. So here only the scores are compared.
_POOLED = replace(_SMOOTH, pooling="attention")


def count_cards() -> int:
    """Training uses all that TensorFlow sees."""
    return len(runtime.cards())


def work(card: int | None, settings: KernelSettings) -> Result:
    """Compute a small batch's scores and gradients, and time some steps of the usual size."""
    rng = np.random.default_rng(0)
    small, usual = (
        Batch(*random_documents(rng, *size, _VOCABULARY, _LABELS), None)
        for size in (_SMALL, _USUAL)
    )
    exact = replace(settings, precision="float32")
    smooth, pooled = (new_learner(model, card, exact) for model in (_SMOOTH, _POOLED))
    arrays = {
        "scores": smooth.logits(small.ids, small.lengths),
        "pooled scores": pooled.logits(small.ids, small.lengths),
        **_gradients(smooth, small),
    }
    pooled.train(small)  # which has only to run
    timed = new_learner(Architecture(), card, settings)
    return Result(
        arrays, least_seconds(lambda: timed.epoch([usual] * _TIMED_STEPS, lambda _: None))
    )


def new_learner(
    model: Architecture, card: int | None, settings: KernelSettings, vocabulary: int = _VOCABULARY
) -> Learner:
    """Start a network on a card, or on the CPU. Its weights are always the same."""
    frequencies = np.full(_LABELS, 0.5)  # so that the bias does not drown the scores' differences
    weights = initial_weights(model, vocabulary, frequencies, 0)
    common = Schedule(), frequencies, _TOTAL_STEPS, 0
    if card is None and cpu_kernel(settings) == "native":
        from textclf.members.lstm.native.learner import NativeLearner

        return NativeLearner(model, weights, *common, native_precision(settings), settings.cores)
    place = (
        runtime.Runtime() if card is None else runtime.Runtime(f"/GPU:{card}", gpu_kernel(settings))
    )
    return KerasLearner(Network(model, weights, place, 0), *common)


def _gradients(learner: Learner, batch: Batch) -> dict[str, np.ndarray]:
    if isinstance(learner, KerasLearner):
        _, [(dense, ids, rows)] = learner.gradients(batch)
    else:
        from textclf.members.lstm.native.learner import NativeLearner

        assert isinstance(learner, NativeLearner)
        _, (ids, rows) = learner.compute_gradients(batch)
        dense = learner.gradient.named()
    embedding = np.zeros((_VOCABULARY, _WIDTH), np.float32)
    np.add.at(embedding, np.asarray(ids), np.asarray(rows)[:, :_WIDTH])
    return {"embedding": embedding} | {name: np.array(own) for name, own in dense.items()}
