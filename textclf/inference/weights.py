"""A network's weights as named arrays, laid out as Keras lays them out, and their first values."""

import numpy as np

from textclf.config import ModelConfig

Weights = dict[str, np.ndarray]
LSTM_PARTS = ("kernel", "recurrent", "bias")


def initial_weights(
    model: ModelConfig, vocabulary_size: int, frequencies: np.ndarray, seed: int
) -> Weights:
    """Follow Keras' initializers, but start each output at its label's frequency in (0, 1)."""
    rng = np.random.default_rng([seed, 2])
    width, units = model.embedding_size, model.units

    def glorot(rows: int, columns: int) -> np.ndarray:
        return rng.uniform(-1, 1, (rows, columns)) * np.sqrt(6 / (rows + columns))

    weights = {
        "embedding": (rng.random((vocabulary_size, width), np.float32) - 0.5) * 0.1,
        "forward_kernel": glorot(width, 4 * units),
        "forward_recurrent": np.linalg.qr(rng.normal(size=(4 * units, units))).Q.T,
        "forward_bias": np.repeat([0, 1, 0, 0], units),
        "output_kernel": glorot(units, len(frequencies)),
        "output_bias": np.log(frequencies / (1 - frequencies)),
    }
    return {name: np.ascontiguousarray(value, np.float32) for name, value in weights.items()}
