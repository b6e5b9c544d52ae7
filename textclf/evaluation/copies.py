"""How the documents that are scored hang together, and with those that the model has learnt."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from textclf import native
from textclf.corpus.documents import Documents
from textclf.datasets.dataset import Dataset
from textclf.scoring.comparison import by_group, score_with_interval, tally_of
from textclf.scoring.metrics import Metrics, Outcome, Rest, measure
from textclf.text.identity import document_keys
from textclf.text.near_copies import find_near_copies, group_copies, signatures_of
from textclf.text.texts import rebatch


class Copies(NamedTuple):
    """One value for each document that is scored."""

    groups: np.ndarray  # int, equal for copies and near copies
    is_learnt: np.ndarray  # bool: it is a near copy of a document that the model has learnt

    @classmethod
    def of_part(cls, documents: Dataset, learnt: Dataset) -> Self:
        """Describe held-out documents. Only a ready-made part can have copies of learnt ones."""
        is_learnt = np.zeros(len(documents), bool)
        ready_made = documents.part(*documents.shards.manifest.rows.keys() - {"train"})
        if len(ready_made) == len(documents) and not native.obstacle():
            is_learnt = find_near_copies(documents.signatures, learnt.signatures)
        return cls(documents.groups, is_learnt)

    @classmethod
    def of_documents(cls, batches: Iterable[Documents], learnt: Dataset | None) -> Self:
        """Describe any documents. Without compiled code, only exact copies are found."""
        pieces = rebatch(own.texts for own in batches)
        if native.obstacle():
            keys = np.concatenate([*map(document_keys, pieces)])
            return cls(keys, np.zeros(len(keys), bool))
        blocks = [(document_keys(own), signatures_of(own)) for own in pieces]
        keys, signatures = map(np.concatenate, zip(*blocks, strict=True))
        is_learnt = np.zeros(len(keys), bool)
        if learnt:
            is_learnt = find_near_copies(signatures, learnt.signatures)
        return cls(group_copies(keys, signatures), is_learnt)

    def measure(self, outcome: Outcome) -> Metrics:
        """Return the scores, with the micro-F1's interval and its value without near copies."""
        metrics, counts = measure(outcome), tally_of(outcome)
        _, metrics["micro_f1_interval"] = score_with_interval(by_group(counts, self.groups))
        if self.is_learnt.any():
            is_new = ~self.is_learnt
            rest = metrics["without_near_copies"] = Rest(documents=int(is_new.sum()))
            if is_new.any():
                others = by_group(counts[is_new], self.groups[is_new])
                rest["micro_f1"], rest["micro_f1_interval"] = score_with_interval(others)
        return metrics
