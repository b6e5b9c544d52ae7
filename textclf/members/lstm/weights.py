"""A network's weights as named arrays, laid out as Keras lays them out, and their first values."""

import numpy as np

from textclf.config import ModelConfig

Weights = dict[str, np.ndarray]
LSTM_PARTS = ("kernel", "recurrent", "bias")
BY_LABEL = ("key_kernel", "vote_kernel", "output_kernel", "output_bias")  # on their last axis
ATTENTION_CELLS = 20_000_000  # tokens times labels that a batch may hold at once


def directions(model: ModelConfig) -> tuple[str, ...]:
    return ("forward", "backward") if model.bidirectional else ("forward",)


def initial_weights(
    model: ModelConfig,
    vocabulary_size: int,
    frequencies: np.ndarray,
    seed: int,
    vectors: np.ndarray | None = None,
) -> Weights:
    """Follow Keras' initializers, but start each output at its label's frequency in (0, 1).

    vectors: pretrained, [vocabulary_size, any width], with zeros for tokens that have none
    """
    rng = np.random.default_rng([seed, 2])
    width, units, labels = model.embedding_size, model.units, len(frequencies)

    def glorot(rows: int, columns: int) -> np.ndarray:
        return rng.uniform(-1, 1, (rows, columns)) * np.sqrt(6 / (rows + columns))

    weights = {"embedding": (rng.random((vocabulary_size, width), np.float32) - 0.5) * 0.1}
    if vectors is not None:
        vectors = vectors.astype(np.float32)
        if vectors.shape[1] > width:  # keep the directions in which they vary most
            vectors = vectors @ np.linalg.eigh(vectors.T @ vectors).eigenvectors[:, -width:]
        known = vectors.any(axis=1)
        weights["embedding"][known, : vectors.shape[1]] = vectors[known]
    for direction in directions(model):
        weights[f"{direction}_kernel"] = glorot(width, 4 * units)
        weights[f"{direction}_recurrent"] = np.linalg.qr(rng.normal(size=(4 * units, units))).Q.T
        weights[f"{direction}_bias"] = np.repeat([0, 1, 0, 0], units)
    states = units * len(directions(model))
    if model.pooling == "attention":
        weights |= {f"{name}_kernel": glorot(states, labels) for name in ("key", "vote")}
    weights["output_kernel"] = glorot(states * (1 + (model.pooling == "mean_max")), labels)
    weights["output_bias"] = np.log(frequencies / (1 - frequencies))
    return {name: np.ascontiguousarray(value, np.float32) for name, value in weights.items()}
