"""A classifier's scores and choices beside the truth, which is what every measure reads."""

from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from textclf.scoring.decision import DecisionRule
from textclf.scoring.precision import NEVER
from textclf.scoring.ranking import Ranking
from textclf.scoring.scores import Scores
from textclf.scoring.structure import FREE, LabelStructure


class Choices(NamedTuple):
    """The labels that one classifier chose for some documents."""

    scores: Scores
    truth: sparse.csr_array  # 0/1 [documents, labels]
    choice: DecisionRule | sparse.csr_array  # how to choose, or the chosen labels as 0/1

    def blocks(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Stream [documents, labels] blocks of the scores, the true labels and the chosen ones."""
        for rows, block in self.scores.blocks():
            if isinstance(self.choice, DecisionRule):
                is_chosen = self.choice.chosen(block)
            else:
                is_chosen = self.choice[rows].astype(bool).toarray()
            yield block, self.truth[rows].astype(bool).toarray(), is_chosen


class Outcome(NamedTuple):
    """The same, with the ranking of its scores."""

    scores: Scores
    truth: sparse.csr_array
    ranking: Ranking
    choice: DecisionRule | sparse.csr_array

    @classmethod
    def of(
        cls, scores: Scores, truth: sparse.csr_array, choice: DecisionRule | sparse.csr_array
    ) -> Self:
        """Make an outcome, and work out its ranking."""
        return cls(scores, truth, Ranking.of(scores, truth), choice)

    @property
    def structure(self) -> LabelStructure:
        """What the chosen labels obey."""
        return self.choice.structure if isinstance(self.choice, DecisionRule) else FREE

    @property
    def thresholds(self) -> np.ndarray | None:
        """Each label's threshold, or None where labels were chosen in another way."""
        if not isinstance(self.choice, DecisionRule) or self.structure.is_single:
            return None
        unknown_labels = self.scores.labels - len(self.choice.thresholds)
        return np.append(self.choice.thresholds, np.full(unknown_labels, NEVER))

    def blocks(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Stream what `Choices.blocks` does."""
        return Choices(self.scores, self.truth, self.choice).blocks()


def label_matrix(
    lists: Iterable[Iterable[str]], labels: Sequence[str]
) -> tuple[sparse.csr_array, Counter[str]]:
    """Return 0/1 [lists, labels], and how often each name outside `labels` was met."""
    numbers = {name: number for number, name in enumerate(labels)}
    unknown: Counter[str] = Counter()
    columns, ends = array("i"), array("q", [0])
    for names in lists:
        for name in names:
            if name in numbers:
                columns.append(numbers[name])
            else:
                unknown[name] += 1
        ends.append(len(columns))
    entries = (np.ones(len(columns), np.int32), np.array(columns, np.int32), np.array(ends))
    return sparse.csr_array(entries, shape=(len(ends) - 1, len(labels))), unknown
