"""Some validation documents' scores and labels, without texts, to try any rule on."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from scipy import sparse

from textclf.scoring.decision import DecisionRule, doubt, without_negligible
from textclf.scoring.scores import BLOCK_CELLS, Scores
from textclf.system.storage import read_arrays, write_arrays

MOST_DOCUMENTS = 10_000
_FEWEST_DOCUMENTS, _MOST_CELLS = 1000, 20_000_000  # With many labels, fewer documents are kept.


@dataclass(frozen=True)
class ScoreSample:
    """Documents from all over the validation part."""

    scores: sparse.csr_array  # float32[documents, labels], less the negligible ones
    truth: sparse.csr_array | None  # 0/1 [documents, labels]

    @classmethod
    def of(cls, scores: Scores, truth: sparse.csr_array | None = None) -> Self:
        """Take an even sample of the rows."""
        most = np.clip(_MOST_CELLS // scores.labels, _FEWEST_DOCUMENTS, MOST_DOCUMENTS)
        is_taken = np.zeros(scores.documents, bool)
        is_taken[np.linspace(0, scores.documents - 1, most).round().astype(int)] = True
        blocks = [notable(block[is_taken[rows]]) for rows, block in scores.blocks()]
        return cls(sparse.vstack(blocks, "csr"), None if truth is None else truth[is_taken])

    def dense(self) -> Scores:
        """Return the scores in a new file, which the caller closes."""
        documents, labels = self.scores.shape
        scores, height = Scores(labels), max(BLOCK_CELLS // labels, 1)
        for first in range(0, documents, height):
            scores.append(self.scores[first : first + height].toarray())
        return scores

    def doubt_of_least_sure(self, share: float, rule: DecisionRule) -> float:
        """Return the doubt that this share of the documents exceed, with any that tie with them."""
        with self.dense() as scores:
            doubts = np.concatenate([doubt(b, rule.chosen(b)) for _, b in scores.blocks()])
        least_flagged = np.sort(doubts)[-max(round(share * len(doubts)), 1)]
        return float((least_flagged + doubts[doubts < least_flagged].max(initial=-1)) / 2)

    def save(self, path: Path) -> None:
        """Write the sample as an .npz file."""
        scores = self.scores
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


def notable(scores: np.ndarray) -> sparse.csr_array:
    """Return float32[documents, labels] scores without the negligible ones."""
    return sparse.csr_array(without_negligible(scores))
