"""What a decision rule costs, and what reviewing the least sure documents gains."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from textclf.scoring.decision import DecisionRule, doubt
from textclf.scoring.metrics import (
    Effect,
    LabelEffect,
    ReviewPoint,
    RuleCost,
    f1,
    macro_f1,
    micro_f1,
    ratio,
)
from textclf.scoring.outcome import Choices, Outcome

_REVIEWED_SHARES = np.linspace(0, 0.9, 19).round(2)


class CostRow(NamedTuple):
    """One score without a rule, and with it."""

    title: str
    before: float
    after: float


class LabelCounts(NamedTuple):
    """What one rule does to each label."""

    hits: np.ndarray  # int[labels]
    chosen: np.ndarray
    support: np.ndarray
    empty_share: float  # of the documents

    @classmethod
    def of(cls, choices: Choices) -> Self:
        """Count in one pass."""
        counts, empty = np.zeros((3, choices.scores.labels), np.int64), 0
        for _, is_true, is_chosen in choices.blocks():
            counts += [(is_true & is_chosen).sum(0), is_chosen.sum(0), is_true.sum(0)]
            empty += int((~is_chosen.any(axis=1)).sum())
        hits, chosen, support = counts
        return cls(hits, chosen, support, empty / choices.scores.documents)

    def effect(self, labels: Mapping[str, int]) -> Effect:
        """Sum the counts up, and list some labels, given their numbers."""
        hits, chosen, support = self.hits, self.chosen, self.support
        precision, recall = ratio(hits, chosen), ratio(hits, support)
        return Effect(
            micro_f1=micro_f1(hits, chosen, support),
            macro_f1=macro_f1(hits, chosen, support),
            micro_precision=float(ratio(hits.sum(), chosen.sum())),
            micro_recall=float(ratio(hits.sum(), support.sum())),
            empty_share=self.empty_share,
            labels={
                name: LabelEffect(precision=float(precision[n]), recall=float(recall[n]))
                for name, n in labels.items()
            },
        )


class Reviewing:
    """An outcome's documents, from the least sure to the surest."""

    def __init__(self, outcome: Outcome) -> None:
        doubts, counts = [], []
        for scores, is_true, is_chosen in outcome.blocks():
            doubts.append(doubt(scores, is_chosen))
            masks = is_true & is_chosen, is_chosen, is_true
            counts.append(np.stack([mask.sum(axis=1) for mask in masks], axis=1))
        self._doubts = np.concatenate(doubts)
        self._counts = np.concatenate(counts)[np.argsort(-self._doubts, kind="stable")]

    def curve(self) -> list[ReviewPoint]:
        """Return a point for every twentieth of the documents."""
        return [
            self._point(int(share * len(self._doubts))) | {"share": share}
            for share in _REVIEWED_SHARES.tolist()
        ]

    def under(self, rule: DecisionRule) -> ReviewPoint | None:
        """Return the point at which a rule's flag lies, if it has one."""
        if rule.review_above is None:
            return None
        return self._point(int((self._doubts > rule.review_above).sum()))

    def _point(self, sent: int) -> ReviewPoint:
        hits, chosen, given = self._counts[sent:].sum(axis=0)
        _, _, corrected = self._counts[:sent].sum(axis=0)
        return ReviewPoint(
            share=sent / len(self._doubts),
            micro_f1=float(f1(hits, chosen, given)),
            micro_f1_corrected=float(f1(hits + corrected, chosen + corrected, given + corrected)),
        )


def cost_rows(cost: RuleCost) -> list[CostRow]:
    """Lay a rule's cost out as a table."""
    before, after = cost["without_rule"], cost["with_rule"]
    rows = [
        CostRow("micro F1", before["micro_f1"], after["micro_f1"]),
        CostRow("macro F1", before["macro_f1"], after["macro_f1"]),
        CostRow("micro precision", before["micro_precision"], after["micro_precision"]),
        CostRow("micro recall", before["micro_recall"], after["micro_recall"]),
        CostRow("documents without a label", before["empty_share"], after["empty_share"]),
    ]
    for label, ruled in after["labels"].items():
        plain = before["labels"][label]
        rows.append(CostRow(f"precision of {label}", plain["precision"], ruled["precision"]))
        rows.append(CostRow(f"recall of {label}", plain["recall"], ruled["recall"]))
    return rows
