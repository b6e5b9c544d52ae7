"""A transformer's vector for a text, and a dense layer from that to the logits."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self

import numpy as np

from textclf.config import ExportConfig
from textclf.members.base import Exported, Member, StoredMember
from textclf.members.encoder.embedder import Embedder
from textclf.system.storage import read_arrays, write_arrays


@dataclass(frozen=True)
class EncoderMember(Member):
    """What the frozen and the fine-tuned encoder have in common. Their files hold all they need."""

    stem: ClassVar[str]  # of its files' names

    embedder: Embedder
    kernel: np.ndarray  # float32[width, labels]
    bias: np.ndarray  # float32[labels]

    def logits(self, texts: Sequence[str]) -> np.ndarray:
        """Encode the texts, and apply the dense layer."""
        return self.from_vectors(self.embedder.vectors(texts))

    def from_vectors(self, vectors: np.ndarray) -> np.ndarray:
        """Return the logits of texts that have been encoded already."""
        return vectors @ self.kernel + self.bias

    @property
    def max_tokens(self) -> int:
        """The value of encoder.max_tokens in training."""
        return self.embedder.cutter.max_tokens

    def count_cut(self, texts: Sequence[str]) -> int:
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
        self.embedder.save(folder / self.stem)
        write_arrays(folder / f"{self.stem}.npz", {"kernel": self.kernel, "bias": self.bias})

    @classmethod
    def load(cls, stored: StoredMember) -> Self:
        """Read those files, which are the same in a run and in an export."""
        dense = read_arrays(stored.folder / f"{cls.stem}.npz")
        if len(dense["bias"]) != len(stored.labels):
            raise ValueError(f"{cls.stem}.npz is for other labels")
        embedder = Embedder.load(stored.folder / cls.stem, stored.hardware.cores)
        return cls(embedder, dense["kernel"], dense["bias"])

    def export(self, folder: Path, options: ExportConfig) -> Exported:
        """Write the same files, since they need only ONNX Runtime."""
        self.save(folder)
        return Exported(f"{self.stem}.onnx", {})
