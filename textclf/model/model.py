"""A trained model and its stored form: JSON and arrays, never pickles."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from textclf.config import ModelConfig
from textclf.members.linear.member import Linear
from textclf.scoring.blend import Blend
from textclf.system.storage import read_json, write_json
from textclf.text.tokenizer import Tokenizer

FORMAT_VERSION = 1
DESCRIPTION, TOKENIZER, LINEAR = FILES = ("model.json", "tokenizer.json", "linear.npz")
WEIGHTS = "weights.npz"  # the network's, which an export holds as a graph instead
MAIN = "classifier"  # the head that predicts


class Head(NamedTuple):
    """One way from the members' logits to labels."""

    blend: Blend
    thresholds: np.ndarray  # float64[labels]

    def stored(self) -> dict[str, Any]:
        arrays = {"bias": self.blend.bias, "commonness": self.blend.commonness}
        arrays["thresholds"] = self.thresholds
        return {"weights": self.blend.weights} | {k: v.tolist() for k, v in arrays.items()}

    @classmethod
    def restored(cls, stored: dict[str, Any]) -> Self:
        bias, commonness = np.array([stored["bias"], stored["commonness"]], np.float32)
        return cls(Blend(stored["weights"], bias, commonness), np.array(stored["thresholds"]))


@dataclass(frozen=True)
class Model:
    """Everything but the network's weights."""

    config: ModelConfig
    labels: list[str]
    tokenizer: Tokenizer
    linear: Linear | None
    heads: dict[str, Head]  # MAIN, and with a baseline each member alone, for comparison

    def save(self, folder: Path) -> None:
        self.tokenizer.save(folder / TOKENIZER)
        if self.linear:
            self.linear.save(folder / LINEAR)
        heads = {name: head.stored() for name, head in self.heads.items()}
        description = {"model": self.config.model_dump(), "labels": self.labels, "heads": heads}
        write_json(folder / DESCRIPTION, FORMAT_VERSION, description)

    @classmethod
    def load(cls, folder: Path) -> Self:
        description = read_json(folder / DESCRIPTION, FORMAT_VERSION)
        config = ModelConfig(**description["model"])
        heads = {name: Head.restored(head) for name, head in description["heads"].items()}
        return cls(
            config,
            description["labels"],
            Tokenizer.load(folder / TOKENIZER),
            Linear.load(folder / LINEAR) if config.baseline else None,
            heads,
        )
