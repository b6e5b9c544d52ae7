"""A network's weights as named arrays, laid out as Keras lays them out, and their first values."""

from dataclasses import dataclass

import numpy as np

from textclf.members.base import Settings, key

Weights = dict[str, np.ndarray]
LSTM_PARTS = ("kernel", "recurrent", "bias")  # of each direction, named as in "forward_kernel"
BY_LABEL = ("key_kernel", "vote_kernel", "output_kernel", "output_bias")  # on their last axis
ATTENTION_CELLS = 20_000_000  # tokens times labels that a batch may hold at once
GATES = ("input", "forget", "cell", "output")  # side by side on an LSTM weight's last axis
ADAM_BETA_1, ADAM_BETA_2, ADAM_EPSILON = 0.9, 0.999, 1e-7  # Keras' defaults
_RANDOM_STREAM = 2  # sets these draws apart from others that start from the same seed
_EMBEDDING_RANGE = 0.1  # the width of the interval around 0 that an embedding is drawn from


@dataclass(frozen=True)
class Architecture(Settings):
    """The network's shape, and its dropout."""

    embedding_size: int = key("model.embedding_size")
    units: int = key("model.units")
    bidirectional: bool = key("model.bidirectional")
    pooling: str = key("model.pooling")
    dropout: float = key("model.dropout")
    word_dropout: float = key("model.word_dropout")
    embedding_dropout: float = key("model.embedding_dropout")


def architecture_of(weights: Weights) -> Architecture:
    """Tell the shape of a trained network, which needs no dropout."""
    units, is_bidirectional = len(weights["forward_recurrent"]), "backward_kernel" in weights
    is_pooled_twice = len(weights["output_kernel"]) > units * (1 + is_bidirectional)
    pooling = "attention" if "key_kernel" in weights else "mean_max" if is_pooled_twice else "last"
    return Architecture(weights["embedding"].shape[1], units, is_bidirectional, pooling)


def directions(model: Architecture) -> tuple[str, ...]:
    """Return the directions in which the model's LSTMs read a text."""
    return ("forward", "backward") if model.bidirectional else ("forward",)


def initial_weights(
    model: Architecture,
    vocabulary_size: int,
    frequencies: np.ndarray,
    seed: int,
    vectors: np.ndarray | None = None,
) -> Weights:
    """Draw a new network's float32 weights as Keras would, but start each label at its frequency.

    frequencies: float[labels], the share of documents that have each, strictly between 0 and 1
    vectors: pretrained, [vocabulary_size, any width], with zeros for tokens that have none
    """
    rng = np.random.default_rng([seed, _RANDOM_STREAM])
    width, units, labels = model.embedding_size, model.units, len(frequencies)

    embedding = (rng.random((vocabulary_size, width), np.float32) - 0.5) * _EMBEDDING_RANGE
    if vectors is not None:
        _copy_pretrained(vectors, embedding)
    weights = {"embedding": embedding}

    gate_biases = [1 if gate == "forget" else 0 for gate in GATES]
    for direction in directions(model):
        weights[f"{direction}_kernel"] = _glorot_uniform(rng, width, len(GATES) * units)
        weights[f"{direction}_recurrent"] = _orthogonal(rng, units, len(GATES) * units)
        weights[f"{direction}_bias"] = np.repeat(gate_biases, units)

    state_width = units * len(directions(model))
    if model.pooling == "attention":
        weights["key_kernel"] = _glorot_uniform(rng, state_width, labels)
        weights["vote_kernel"] = _glorot_uniform(rng, state_width, labels)
    pooled_width = 2 * state_width if model.pooling == "mean_max" else state_width
    weights["output_kernel"] = _glorot_uniform(rng, pooled_width, labels)
    weights["output_bias"] = np.log(frequencies / (1 - frequencies))
    return {name: np.ascontiguousarray(value, np.float32) for name, value in weights.items()}


def _copy_pretrained(vectors: np.ndarray, embedding: np.ndarray) -> None:
    """Copy pretrained vectors into an embedding. Wider ones keep their principal components."""
    width = embedding.shape[1]
    vectors = vectors.astype(np.float32)
    if vectors.shape[1] > width:
        principal_axes = np.linalg.eigh(vectors.T @ vectors).eigenvectors[:, -width:]
        vectors = vectors @ principal_axes
    has_vector = vectors.any(axis=1)
    embedding[has_vector, : vectors.shape[1]] = vectors[has_vector]


def _glorot_uniform(rng: np.random.Generator, rows: int, columns: int) -> np.ndarray:
    return rng.uniform(-1, 1, (rows, columns)) * np.sqrt(6 / (rows + columns))


def _orthogonal(rng: np.random.Generator, rows: int, columns: int) -> np.ndarray:
    """Draw a matrix with orthonormal rows, of which there must be no more than columns."""
    return np.linalg.qr(rng.normal(size=(columns, rows))).Q.T
