"""Multilabel metrics, which agree with scikit-learn's."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, NotRequired, Self, TypedDict

import numpy as np
from scipy import sparse

from textclf.scoring.decision import FREE, DecisionRule, LabelStructure
from textclf.scoring.hierarchy import Hierarchy
from textclf.scoring.ranking import Ranking
from textclf.scoring.scores import Scores
from textclf.scoring.thresholds import NEVER

_TOP = (1, 3, 5)  # the values of k in precision@k
_LEAST_PROBABILITY = 1e-7  # keeps the loss finite

HEADLINE = {
    "micro_f1": "micro F1",
    "macro_f1": "macro F1",
    **{f"precision_at_{k}": f"precision@{k}" for k in _TOP},
    "micro_average_precision": "micro average precision",
    "macro_average_precision": "macro average precision",
    "micro_precision": "micro precision",
    "micro_recall": "micro recall",
    "exact_match": "all labels right",
    "documents": "documents",
}
# Shown after those where the labels are many.
RANKING = {"ndcg_at_5": "nDCG@5", "ndcg_at_20": "nDCG@20", "recall_at_20": "recall@20"}
_RANKS, _MANY_LABELS = 20, 100
TWO_CLASSES = {"roc_auc": "ROC AUC", "average_precision": "average precision"}
_GUESSING = {"guessing_micro_f1": "micro F1 of always guessing"}
SHARES_SHOWN = (0, 0.05, 0.1, 0.2, 0.3, 0.5)  # of the documents, sent to review
_CLEARLY_RARER = 0.45  # of the documents


class Level(TypedDict):
    """The scores of the labels at one depth of a hierarchy."""

    level: int  # 1 at the top
    labels: int
    micro_f1: float
    macro_f1: float


class LabelEffect(TypedDict):
    """One label's scores under one decision rule."""

    precision: float
    recall: float


class Effect(TypedDict):
    """A classifier's scores under one decision rule."""

    micro_f1: float
    macro_f1: float
    micro_precision: float
    micro_recall: float
    empty_share: float  # of the documents
    labels: dict[str, LabelEffect]  # of those that have a rule of their own


class RuleCost(TypedDict):
    """The scores under the user's rule, and under a plain one."""

    with_rule: Effect
    without_rule: Effect


class ReviewPoint(TypedDict):
    """The result of sending the least sure documents to a person."""

    share: float  # of the documents that are sent
    micro_f1: float  # of the others
    micro_f1_corrected: float  # of all, once those that were sent have their given labels


class Ends(TypedDict):
    """A 95% interval."""

    low: float
    high: float


class Rest(TypedDict):
    """The score of the documents that are left when some are put aside."""

    documents: int
    micro_f1: NotRequired[float]  # This and the next are lacking where none is left.
    micro_f1_interval: NotRequired[Ends]


class Metrics(TypedDict):
    """One classifier's scores on some documents, under their names in metrics.json."""

    documents: int
    micro_f1: float
    macro_f1: float
    precision_at_1: float
    precision_at_3: float
    precision_at_5: float
    micro_average_precision: float
    macro_average_precision: float
    micro_precision: float
    micro_recall: float
    exact_match: float
    loss: float
    labels: NotRequired[int]  # This and the next three are lacking in older runs.
    ndcg_at_5: NotRequired[float]
    ndcg_at_20: NotRequired[float]
    recall_at_20: NotRequired[float]
    micro_f1_interval: NotRequired[Ends]  # from these documents alone
    without_near_copies: NotRequired[Rest]  # where some are near copies of learnt documents
    guessing_micro_f1: NotRequired[float]  # of giving every document the commonest labels
    roc_auc: NotRequired[float]  # This and the next two are for two exclusive classes.
    average_precision: NotRequired[float]
    positive_class: NotRequired[int]  # the label that those are of, by its number
    accuracy: NotRequired[float]  # where exactly one label is chosen
    levels: NotRequired[list[Level]]
    rule_cost: NotRequired[RuleCost]
    review: NotRequired[ReviewPoint]  # of the documents that the rule flags
    unknown_labels: NotRequired[dict[str, int]]  # given, but not the model's: how often each
    unknown_predicted_labels: NotRequired[dict[str, int]]
    unreachable_labels: NotRequired[list[str]]


class Counts(NamedTuple):
    """True positives, choices and true labels: int[labels] each, or int[documents]."""

    hits: np.ndarray
    chosen: np.ndarray
    support: np.ndarray

    @classmethod
    def of(cls, chosen: sparse.csr_array, truth: sparse.csr_array, axis: int = 0) -> Self:
        """Count two 0/1 [documents, labels] for each label, or on axis 1 for each document."""
        return cls(*(matrix.sum(axis=axis) for matrix in (chosen * truth, chosen, truth)))

    def where(self, places: np.ndarray | slice) -> Self:
        """Return the counts of some labels or documents."""
        return type(self)(*(counts[places] for counts in self))

    @property
    def total(self) -> Self:
        """The sums, whose scores are the micro averages."""
        return type(self)(*(counts.sum() for counts in self))

    @property
    def precision(self) -> Any:
        """The share of the choices that are true."""
        return ratio(self.hits, self.chosen)

    @property
    def recall(self) -> Any:
        """The share of the true labels that are chosen."""
        return ratio(self.hits, self.support)

    @property
    def f1(self) -> Any:
        """The harmonic mean of the two."""
        return ratio(2 * self.hits, self.chosen + self.support)

    @property
    def micro_f1(self) -> float:
        """The F1 of all counts together."""
        return float(self.total.f1)

    @property
    def macro_f1(self) -> float:
        """The mean of the F1s."""
        return float(self.f1.mean())


@dataclass(frozen=True)
class Outcome:
    """A classifier's scores and choices beside the truth, which is what every metric reads."""

    scores: Scores
    chosen: sparse.csr_array  # 0/1 [documents, labels]
    truth: sparse.csr_array  # the same
    ranking: Ranking
    rule: DecisionRule | None = None  # that chose, unless another program did

    @classmethod
    def of(
        cls,
        scores: Scores,
        chosen: sparse.csr_array,
        truth: sparse.csr_array,
        rule: DecisionRule | None = None,
    ) -> Self:
        """Work out the ranking. Further columns of `truth` are labels that the classifier lacks."""
        scores = replace(scores, label_count=truth.shape[1])
        return cls(scores, pad_columns(chosen, truth), truth, Ranking.of(scores, truth), rule)

    @cached_property
    def counts(self) -> Counts:
        """Each label's counts."""
        return Counts.of(self.chosen, self.truth)

    @property
    def structure(self) -> LabelStructure:
        """What the chosen labels obey."""
        return self.rule.structure if self.rule else FREE

    @property
    def thresholds(self) -> np.ndarray | None:
        """Each label's threshold, or None where labels were chosen in another way."""
        if not self.rule or self.structure.is_single:
            return None
        unknown_labels = self.truth.shape[1] - len(self.rule.thresholds)
        return np.append(self.rule.thresholds, np.full(unknown_labels, NEVER))


def pad_columns(chosen: sparse.csr_array, truth: sparse.csr_array) -> sparse.csr_array:
    """Give the chosen labels as many columns as the truth has."""
    return sparse.csr_array((chosen.data, chosen.indices, chosen.indptr), truth.shape)


def ratio(top: Any, bottom: Any) -> Any:
    """Divide counts, with 0 for 0/0."""
    return top / np.maximum(bottom, 1)


def measure(outcome: Outcome) -> Metrics:
    """Score every document once. Macro averages run over all of the outcome's labels."""
    scores, counts, documents = outcome.scores, outcome.counts, len(outcome.scores)
    is_true = scores.marks(outcome.truth)
    is_found = is_true & (scores.values > 0)  # a label without any score is in nobody's top k
    hits = np.take_along_axis(is_found, scores.top(_RANKS), 1)
    hits_by_rank, given = hits.sum(axis=0), np.diff(outcome.truth.indptr)
    at_1, at_3, at_5 = (float(hits_by_rank[:k].sum() / k / documents) for k in _TOP)
    likelihood = np.where(is_true, scores.values, 1 - scores.values).clip(_LEAST_PROBABILITY)
    unscored = outcome.truth.nnz - is_true.sum()
    loss = -np.log(likelihood).sum(dtype=np.float64) - unscored * np.log(_LEAST_PROBABILITY)
    by_document = Counts.of(outcome.chosen, outcome.truth, axis=1)
    is_exact = 2 * by_document.hits == by_document.chosen + by_document.support
    metrics = Metrics(
        documents=documents,
        micro_f1=counts.micro_f1,
        macro_f1=counts.macro_f1,
        precision_at_1=at_1,
        precision_at_3=at_3,
        precision_at_5=at_5,
        micro_average_precision=outcome.ranking.curve().average_precision,
        macro_average_precision=float(outcome.ranking.average_precisions.mean()),
        micro_precision=float(counts.total.precision),
        micro_recall=float(counts.total.recall),
        exact_match=float(is_exact.mean()),
        loss=float(loss / documents / scores.label_count),
        labels=scores.label_count,
        ndcg_at_5=_ndcg(hits, given, 5),
        ndcg_at_20=_ndcg(hits, given, _RANKS),
        recall_at_20=float(ratio(hits.sum(axis=1), given).mean()),
    )
    metrics["guessing_micro_f1"] = _guessing_f1(counts.support, documents, (given == 1).all())
    if scores.label_count == 2 and (given == 1).all() and counts.support.all():
        label = metrics["positive_class"] = _positive_class(outcome)
        metrics["roc_auc"] = _roc_auc(
            scores.at(np.arange(documents), np.array(label)),
            outcome.truth[:, [label]].toarray()[:, 0] > 0,
        )
        metrics["average_precision"] = float(outcome.ranking.average_precisions[label])
    if outcome.structure.is_single:
        metrics["accuracy"] = metrics["exact_match"]
    if hierarchy := outcome.structure.hierarchy:
        metrics["levels"] = _by_level(hierarchy, outcome)
    return metrics


def _guessing_f1(support: np.ndarray, documents: int, is_single: bool) -> float:
    """Return the best micro-F1 that the same labels for every document can have."""
    hits = np.cumsum(np.sort(support)[::-1][: 1 if is_single else None])
    return float((2 * hits / (documents * np.arange(1, len(hits) + 1) + support.sum())).max())


def _positive_class(outcome: Outcome) -> int:
    """Of two classes, return the one with a rule, or else a clearly rarer, or else the second."""
    rule, support = outcome.rule, outcome.counts.support
    if rule and len(ruled := rule.last_added + rule.last_dropped) == 1:
        return ruled[0]
    return int(support[0] >= _CLEARLY_RARER * support.sum())


def _roc_auc(scores: np.ndarray, is_true: np.ndarray) -> float:
    """Return the chance that a true document outscores a false one, with half for a tie."""
    others = np.sort(scores[~is_true])
    below = (np.searchsorted(others, scores[is_true], side) for side in ("left", "right"))
    return float(sum(own.mean() for own in below) / 2 / len(others))


def _ndcg(hits: np.ndarray, given: np.ndarray, ranks: int) -> float:
    """Average the documents' gains over the best that each could have. One without labels has 0.

    hits: bool[documents, ranks or fewer]; given: each document's number of true labels
    """
    gains, hits = 1 / np.log2(np.arange(ranks) + 2), hits[:, :ranks]
    return float((hits @ gains[: hits.shape[1]] / gains.cumsum()[given.clip(1, ranks) - 1]).mean())


def effect(chosen: sparse.csr_array, truth: sparse.csr_array, labels: Mapping[str, int]) -> Effect:
    """Score one rule's choices, and list some labels, given their numbers."""
    counts = Counts.of(pad_columns(chosen, truth), truth)
    precision, recall = counts.precision.tolist(), counts.recall.tolist()
    return Effect(
        micro_f1=counts.micro_f1,
        macro_f1=counts.macro_f1,
        micro_precision=float(counts.total.precision),
        micro_recall=float(counts.total.recall),
        empty_share=float((np.diff(chosen.indptr) == 0).mean()),
        labels={
            name: LabelEffect(precision=precision[n], recall=recall[n])
            for name, n in labels.items()
        },
    )


class CostRow(NamedTuple):
    """One score without a rule, and with it."""

    title: str
    before: float
    after: float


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


def headline(metrics: Metrics) -> dict[str, str]:
    """Return the titles of the scores to show, by their keys."""
    further = (RANKING if metrics.get("labels", 0) > _MANY_LABELS else {}) | TWO_CLASSES | _GUESSING
    titles = {k: v for k, v in HEADLINE.items() if k != "documents"}
    titles |= {key: title for key, title in further.items() if key in metrics} | HEADLINE
    if "accuracy" not in metrics:
        return titles
    return {"exact_match": "accuracy"} | {k: v for k, v in titles.items() if k != "exact_match"}


def _by_level(hierarchy: Hierarchy, outcome: Outcome) -> list[Level]:
    """Score each level, with the parents added to both the chosen and the given labels."""
    levels, learnt = hierarchy.levels, len(hierarchy.ancestors)
    chosen, truth = (hierarchy.complete(own[:, :learnt]) for own in (outcome.chosen, outcome.truth))
    counts = Counts.of(chosen, truth)
    by_level = {n: counts.where(np.flatnonzero(np.equal(levels, n))) for n in sorted(set(levels))}
    return [
        Level(level=level, labels=len(own.hits), micro_f1=own.micro_f1, macro_f1=own.macro_f1)
        for level, own in by_level.items()
    ]
