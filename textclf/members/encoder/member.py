"""A transformer's vector for a text, and a dense layer from that to the logits."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from textclf.members.base import Member, Settings, StoredMember, key
from textclf.members.encoder.embedder import Embedder
from textclf.members.epochs import EpochTrainer
from textclf.scoring.scores import Scores
from textclf.system.storage import read_arrays, write_arrays
from textclf.text.texts import Texts


@dataclass(frozen=True)
class EncoderMember(Member):
    """What the frozen and the fine-tuned encoder have in common. Their files hold all they need."""

    has_own_folder = False
    embedder: Embedder
    kernel: np.ndarray  # float32[width, labels]
    bias: np.ndarray  # float32[labels]
    # In a first model, float32[width + 1, labels]: how well a vector fits each description, with a
    # bias in the last row. Where the best fit is below 0, all logits fall by that much.
    fit: np.ndarray | None = None

    def logits(self, texts: Texts) -> Scores:
        """Encode the texts, and apply the dense layer."""
        return self.from_vectors(texts.memoize(self.embedder, self.embedder.vectors))

    def from_vectors(self, vectors: np.ndarray) -> Scores:
        """Return the logits of texts that have been encoded already."""
        logits = vectors @ self.kernel + self.bias
        if self.fit is not None:
            logits += (
                (vectors @ self.fit[:-1] + self.fit[-1]).max(axis=1, keepdims=True).clip(max=0)
            )
        return Scores.dense(logits)

    @property
    def max_tokens(self) -> int:
        """The value of encoder.max_tokens in training."""
        return self.embedder.cutter.max_tokens

    def count_cut(self, texts: Texts) -> int:
        """Count the texts that the transformer does not read to their end."""
        return sum(self.embedder.cutter(text).is_cut for text in texts)

    def prepare(self) -> None:
        """Start the runtime."""
        self.embedder.vectors([])

    @property
    def runtime(self) -> str:
        """The engine's name."""
        return "onnx"

    @property
    def source(self) -> str:
        """The pretrained model that it was made from."""
        return self.embedder.source

    def save(self, folder: Path) -> None:
        """Write the graph, the tokenizer and the dense layer."""
        graph = folder / self.main_file
        self.embedder.save(graph)
        dense = {"kernel": self.kernel, "bias": self.bias, "fit": self.fit}
        write_arrays(graph.with_suffix(".npz"), {n: a for n, a in dense.items() if a is not None})

    @classmethod
    def load(cls, stored: StoredMember) -> Self:
        """Read those files, which are the same in a run and in an export."""
        graph = stored.folder / cls.main_file
        dense = read_arrays(graph.with_suffix(".npz"))
        if len(dense["bias"]) != len(stored.labels):
            raise ValueError(f"{graph.stem}.npz is for other labels")
        embedder = Embedder.load(graph, stored.hardware.cores)
        return cls(embedder, dense["kernel"], dense["bias"], dense.get("fit"))


@dataclass(frozen=True)
class EncoderSettings(Settings):
    """What both encoders' trainers are set up with."""

    name: str | None = key("encoder.name")
    max_tokens: int | None = key("encoder.max_tokens")
    int8: bool | None = key("encoder.int8")
    descriptions: str | None = key("labels.descriptions")


class TunedMember(EncoderMember):
    """A transformer whose layers have learnt the labels."""

    title = "fine-tuned encoder"
    main_file = "encoder.onnx"
    is_data_hungry = True


@dataclass(frozen=True)
class TuningSettings(EpochTrainer, EncoderSettings):
    """The transformer to fine-tune, and the schedule."""
