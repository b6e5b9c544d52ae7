"""Flagging the least sure documents for a person to review, and what that gains."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from scipy import sparse

from textclf.scoring.decision import DecisionRule, doubt, is_notable
from textclf.scoring.metrics import Counts, Outcome, ReviewPoint
from textclf.scoring.scores import Scores
from textclf.system.storage import read_arrays, write_arrays

SAMPLE_DOCUMENTS = 10_000
_REVIEWED_SHARES = np.linspace(0, 0.9, 19).round(2)


@dataclass(frozen=True)
class ScoreSample:
    """Some validation documents' scores and labels, without texts, to try any rule on."""

    notable: sparse.csr_array  # float32[documents, labels], the scores less the negligible ones
    truth: sparse.csr_array | None  # 0/1 [documents, labels]

    @classmethod
    def of(cls, scores: Scores, truth: sparse.csr_array | None = None) -> Self:
        """Take documents from all over the validation part."""
        rows = np.unique(np.linspace(0, len(scores) - 1, SAMPLE_DOCUMENTS).round().astype(int))
        return cls(notable(scores[rows]), None if truth is None else truth[rows])

    @cached_property
    def scores(self) -> Scores:
        """The scores, with 0 for the negligible ones."""
        return Scores.of_matrix(self.notable)

    def doubt_of_least_sure(self, share: float, rule: DecisionRule) -> float:
        """Return the doubt that this share of the documents exceed, with any that tie with them."""
        doubts = doubt(self.scores, rule.chosen(self.scores))
        least_flagged = np.sort(doubts)[-max(round(share * len(doubts)), 1)]
        return float((least_flagged + doubts[doubts < least_flagged].max(initial=-1)) / 2)

    def save(self, path: Path) -> None:
        """Write the sample as an .npz file."""
        scores = self.notable
        arrays = {"scores": scores.data, "labels": scores.indices, "starts": scores.indptr}
        if self.truth is not None:
            arrays |= {"true_labels": self.truth.indices, "true_starts": self.truth.indptr}
        write_arrays(path, arrays)

    @classmethod
    def load(cls, path: Path, labels: int) -> Self:
        """Read what `save` wrote."""
        arrays, truth = read_arrays(path), None
        shape = len(arrays["starts"]) - 1, labels
        if (true_labels := arrays.get("true_labels")) is not None:
            entries = np.ones(len(true_labels), np.int32), true_labels, arrays["true_starts"]
            truth = sparse.csr_array(entries, shape)
        entries = arrays["scores"], arrays["labels"], arrays["starts"]
        return cls(sparse.csr_array(entries, shape), truth)


def notable(scores: Scores) -> sparse.csr_array:
    """Return float32[documents, labels] scores without the negligible ones."""
    marks = is_notable(scores)
    matrix = scores.matrix(marks)
    matrix.data = scores.values[marks]
    return matrix


class Review:
    """An outcome's documents, from the least sure to the surest."""

    def __init__(self, outcome: Outcome) -> None:
        self._doubts = doubt(outcome.scores, outcome.chosen)
        order = np.argsort(-self._doubts, kind="stable")
        self._counts = Counts.of(outcome.chosen, outcome.truth, axis=1).where(order)

    def curve(self) -> list[ReviewPoint]:
        """Return a point for every twentieth of the documents."""
        return [
            self._point(int(share * len(self._doubts))) | {"share": share}
            for share in _REVIEWED_SHARES.tolist()
        ]

    def flag_point(self, rule: DecisionRule) -> ReviewPoint | None:
        """Return the point at which a rule's flag lies, if it has one."""
        if rule.review_above is None:
            return None
        return self._point(int((self._doubts > rule.review_above).sum()))

    def _point(self, sent: int) -> ReviewPoint:
        others, corrected = self._counts.where(slice(sent, None)), self._counts.support[:sent].sum()
        return ReviewPoint(
            share=sent / len(self._doubts),
            micro_f1=others.micro_f1,
            micro_f1_corrected=Counts(*(count + corrected for count in others.total)).micro_f1,
        )
