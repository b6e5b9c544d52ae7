"""A trained model and its stored form: JSON and arrays, never pickles."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from textclf.config import ModelConfig
from textclf.inference.weights import Weights
from textclf.storage import read_arrays, read_json, write_arrays, write_json
from textclf.text.tokenizer import Tokenizer

FORMAT_VERSION = 1
DESCRIPTION = "model.json"


@dataclass(frozen=True)
class Model:
    config: ModelConfig
    labels: list[str]
    thresholds: np.ndarray  # float64[labels]
    tokenizer: Tokenizer
    weights: Weights

    def save(self, folder: Path) -> None:
        self.tokenizer.save(folder / "tokenizer.json")
        write_arrays(folder / "weights.npz", self.weights)
        description = {
            "model": self.config.model_dump(),
            "labels": self.labels,
            "thresholds": self.thresholds.tolist(),
        }
        write_json(folder / DESCRIPTION, FORMAT_VERSION, description)

    @classmethod
    def load(cls, folder: Path) -> Self:
        description = read_json(folder / DESCRIPTION, FORMAT_VERSION)
        return cls(
            ModelConfig(**description["model"]),
            description["labels"],
            np.array(description["thresholds"]),
            Tokenizer.load(folder / "tokenizer.json"),
            read_arrays(folder / "weights.npz"),
        )
