"""The topic model: a dense layer on word vectors that were learnt from unlabelled texts."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from textclf.config import Keys
from textclf.members.base import CorpusSize, Fitted, Member, StoredMember, Trainer, Workplace, key
from textclf.members.head import fit_head
from textclf.members.word_vectors import FEWEST_TEXTS, WordVectors
from textclf.scoring.scores import LONG_TAIL, Scores
from textclf.system.storage import read_arrays, write_arrays
from textclf.text.texts import Texts

if TYPE_CHECKING:
    from textclf.datasets.dataset import Dataset

_COST = 7.0
_MOST_CELLS = 3_000_000  # documents times labels, past which it is slow and adds little


@dataclass(frozen=True)
class TopicMember(Member):
    """Knows a word that no labelled document has by the company that it keeps."""

    title = "topic model"
    main_file = "topics.npz"
    has_own_folder = False

    words: WordVectors
    kernel: np.ndarray  # float32[width, labels]
    bias: np.ndarray  # float32[labels]

    def logits(self, texts: Texts) -> Scores:
        """Sum each text's word vectors, and apply the dense layer."""
        vectors = texts.memoize(self.words, self.words.of_texts)
        return Scores.dense(np.einsum("tw,wl->tl", vectors, self.kernel) + self.bias)

    def save(self, folder: Path) -> None:
        """Write the vectors and the dense layer as one archive."""
        dense = {"kernel": self.kernel, "bias": self.bias}
        write_arrays(folder / self.main_file, self.words.to_stored() | dense)

    @classmethod
    def load(cls, stored: StoredMember) -> Self:
        """Read the archive, which is the same in a run and in an export."""
        arrays = read_arrays(stored.folder / cls.main_file)
        if len(arrays["bias"]) != len(stored.labels):
            raise ValueError(f"{cls.main_file} is for other labels")
        return cls(WordVectors.from_stored(arrays), arrays["kernel"], arrays["bias"])


@dataclass(frozen=True)
class TopicTrainer(Trainer):
    """Learns the vectors once for all folds, and fits the dense layer."""

    is_quick = reads_unlabelled = True

    adapts: bool = key("train.adapt")
    descriptions: str | None = key("labels.descriptions")

    def is_volunteer(self, size: CorpusSize, typed: Keys) -> bool:
        """Join where the unlabelled texts outnumber the labelled."""
        is_small = size.labels <= LONG_TAIL and size.documents * size.labels <= _MOST_CELLS
        is_free = self.adapts and "model.members" not in typed
        return is_free and is_small and size.unlabelled >= max(FEWEST_TEXTS, size.documents)

    def fit(self, train: "Dataset", valid: "Dataset", place: Workplace) -> Fitted:
        """Fit a logistic regression for each label, which starts from the label's name."""
        from textclf.members.descriptions import descriptions_of, label_texts

        words = WordVectors.of(train)
        descriptions = descriptions_of(train, self.descriptions)
        names = words.of_texts(label_texts(train.labels, descriptions))
        # That a label exists may be known only from the held-out document that has it.
        is_known = (train.truth.sum(axis=0) > 0) | [name in descriptions for name in train.labels]
        names[~is_known] = names[is_known].mean(axis=0) if is_known.any() else 0
        vectors = train.cached("topics", lambda own: words.of_texts(own.read_texts()))
        member = TopicMember(words, *fit_head(vectors, train.truth, names, _COST))
        return Fitted(member, member.logits_of(valid, self.cores))


MEMBER, TRAINER = TopicMember, TopicTrainer
