"""The texts that a teacher labels for a student: unlabelled ones, and some that have labels."""

from typing import NamedTuple

import numpy as np

from textclf.datasets.dataset import Dataset
from textclf.datasets.split import NOT_TEST
from textclf.members.base import Member
from textclf.scoring.scores import BLOCK_CELLS, Scores
from textclf.system import log
from textclf.system.pool import in_parallel
from textclf.text.texts import Texts, rebatch

_MOST_CHARACTERS = 10_000_000  # of each kind, which an encoder reads in about a minute
_PIECE_BYTES, _MOST_A_PIECE = 300_000, 2000


class LessonTexts(NamedTuple):
    """All folds and members share these, and with them what is worked out from each text."""

    labelled: Dataset  # whose texts come first
    pieces: list[Texts]

    @classmethod
    def of(cls, dataset: Dataset) -> "LessonTexts":
        """Choose the texts, which never come from the test part."""

        def choose() -> "LessonTexts":
            learnable = dataset.whole.part(*NOT_TEST)
            share = min(_MOST_CHARACTERS / (learnable.characters.sum() + 1), 1)
            labelled = learnable.sample(int(share * len(learnable)) + 1)
            unlabelled = dataset.unlabelled_texts().sample(_MOST_CHARACTERS)
            most = min(BLOCK_CELLS // len(dataset.labels) + 1, _MOST_A_PIECE)
            return cls(
                labelled, [*rebatch([labelled.read_texts(), unlabelled], _PIECE_BYTES, most)]
            )

        return dataset.memoize(__name__, choose)

    @property
    def size(self) -> int:
        """How many texts there are."""
        return sum(map(len, self.pieces))

    def is_learnable(self, train: Dataset) -> np.ndarray:
        """Return bool[texts]: the unlabelled ones, and those among some training documents."""
        return np.pad(
            train.has(self.labelled), (0, self.size - len(self.labelled)), constant_values=True
        )

    def logits(self, member: Member, cores: int) -> Scores:
        """Have a teacher score all of the texts."""
        blocks = []
        with log.progress(f"Labelling with the {member.title}", self.size) as advance:
            for scores in in_parallel(member.logits, self.pieces, cores):
                blocks.append(scores.compact(self.labelled.kept_labels))
                advance(len(scores))
        return Scores.concatenate(blocks)
