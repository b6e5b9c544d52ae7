"""A transformer's vector for a text, and a dense layer from that to the logits."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from textclf.corpus.pairs import read_pairs
from textclf.errors import DataError
from textclf.members.base import Member, Settings, StoredMember, key
from textclf.members.encoder.embedder import Embedder
from textclf.scoring.scores import Scores
from textclf.system import log
from textclf.system.storage import read_arrays, user_path, write_arrays

_KEY = "labels.descriptions"
_BETWEEN_WORDS = re.compile(r"[-_./|:]+|(?<=[a-z])(?=[A-Z][a-z])")
_LABELS_NAMED = 10


@dataclass(frozen=True)
class EncoderMember(Member):
    """What the frozen and the fine-tuned encoder have in common. Their files hold all they need."""

    has_own_folder = False
    embedder: Embedder
    kernel: np.ndarray  # float32[width, labels]
    bias: np.ndarray  # float32[labels]

    def logits(self, texts: Sequence[str]) -> Scores:
        """Encode the texts, and apply the dense layer."""
        return self.from_vectors(self.embedder.vectors(texts))

    def from_vectors(self, vectors: np.ndarray) -> Scores:
        """Return the logits of texts that have been encoded already."""
        return Scores.dense(vectors @ self.kernel + self.bias)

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
        graph = folder / self.main_file
        self.embedder.save(graph)
        write_arrays(graph.with_suffix(".npz"), {"kernel": self.kernel, "bias": self.bias})

    @classmethod
    def load(cls, stored: StoredMember) -> Self:
        """Read those files, which are the same in a run and in an export."""
        graph = stored.folder / cls.main_file
        dense = read_arrays(graph.with_suffix(".npz"))
        if len(dense["bias"]) != len(stored.labels):
            raise ValueError(f"{graph.stem}.npz is for other labels")
        embedder = Embedder.load(graph, stored.hardware.cores)
        return cls(embedder, dense["kernel"], dense["bias"])


@dataclass(frozen=True)
class EncoderSettings(Settings):
    """What both encoders' trainers are set up with."""

    name: str | None = key("encoder.name")
    max_tokens: int = key("encoder.max_tokens")
    int8: bool | None = key("encoder.int8")
    descriptions: str | None = key("labels.descriptions")


def label_texts(labels: Sequence[str], file: str | None) -> list[str]:
    """Return each label's name as plain words, followed by its description in `file`, if any."""
    descriptions = _descriptions(labels, file)
    names = {label: _BETWEEN_WORDS.sub(" ", label).strip() or label for label in labels}
    return [": ".join(filter(None, [names[label], descriptions.get(label)])) for label in labels]


def check_descriptions(path: str | None) -> None:
    """Refuse a file of descriptions that cannot be read, before the labels are known."""
    if path:
        read_pairs(user_path(path), _KEY, ())


def _descriptions(labels: Sequence[str], path: str | None) -> dict[str, str]:
    if not path:
        return {}
    descriptions = read_pairs(user_path(path), _KEY, set(labels))
    if not descriptions.keys() & set(labels):
        raise DataError(
            f"{_KEY}={path} names none of the labels. Give it two columns: a label, such as "
            f"{labels[0]!r}, and what it means."
        )
    if unknown := [name for name in descriptions if name not in labels]:
        log.warn(
            f"{path} describes {len(unknown):,} labels that no training document has: "
            f"{log.some(unknown, _LABELS_NAMED)}. Check their spelling."
        )
    return descriptions
