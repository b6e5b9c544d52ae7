"""Multilabel metrics, summed over blocks and divided once. They agree with scikit-learn's."""

from typing import Any, NotRequired, TypedDict

import numpy as np

from textclf.scoring.outcome import Outcome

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
    accuracy: NotRequired[float]  # where exactly one label is chosen
    levels: NotRequired[list[Level]]
    rule_cost: NotRequired[RuleCost]
    review: NotRequired[ReviewPoint]  # of the documents that the rule flags
    unknown_labels: NotRequired[dict[str, int]]  # given, but not the model's: how often each
    unknown_predicted_labels: NotRequired[dict[str, int]]
    unreachable_labels: NotRequired[list[str]]


def top_labels(scores: np.ndarray, k: int) -> np.ndarray:
    """Return int[documents, min(k, labels)], each row's best labels from the highest down."""
    k = min(k, scores.shape[1])
    best = np.sort(np.argpartition(-scores, k - 1, axis=1)[:, :k], axis=1)
    order = np.argsort(-np.take_along_axis(scores, best, 1), axis=1, kind="stable")
    return np.take_along_axis(best, order, 1)


def ratio(top: Any, bottom: Any) -> Any:
    """Divide counts, with 0 for 0/0."""
    return top / np.maximum(bottom, 1)


def f1(hits: Any, chosen: Any, support: Any) -> Any:
    """Return the F1 of single counts, or of each label's in arrays."""
    return ratio(2 * hits, chosen + support)


def micro_f1(hits: np.ndarray, chosen: np.ndarray, support: np.ndarray) -> float:
    """Return the F1 of all labels' counts together."""
    return float(f1(hits.sum(), chosen.sum(), support.sum()))


def macro_f1(hits: np.ndarray, chosen: np.ndarray, support: np.ndarray) -> float:
    """Return the mean of the labels' F1."""
    return float(f1(hits, chosen, support).mean())


def measure(outcome: Outcome) -> Metrics:
    """Score every document once. Macro averages run over all of the outcome's labels."""
    scores, ranking = outcome.scores, outcome.ranking
    hits, chosen = np.zeros((2, scores.labels), np.int64)
    hits_by_rank = np.zeros(max(_TOP))
    exact, loss = 0, 0.0
    for block, is_true, is_chosen in outcome.blocks():
        hits += (is_true & is_chosen).sum(0)
        chosen += is_chosen.sum(0)
        exact += int((is_true == is_chosen).all(1).sum())
        is_found = is_true & (block > 0)  # a label without any score is in nobody's top k
        top_hits = np.take_along_axis(is_found, top_labels(block, max(_TOP)), 1).sum(0)
        hits_by_rank[: len(top_hits)] += top_hits
        likelihood = np.where(is_true, block, 1 - block).clip(_LEAST_PROBABILITY)
        loss -= float(np.log(likelihood).sum(dtype=np.float64))
    documents, support = scores.documents, ranking.support
    at_1, at_3, at_5 = (float(hits_by_rank[:k].sum() / k / documents) for k in _TOP)
    per_label = [ranking.curve(label).average_precision for label in range(scores.labels)]
    metrics = Metrics(
        documents=documents,
        micro_f1=micro_f1(hits, chosen, support),
        macro_f1=macro_f1(hits, chosen, support),
        precision_at_1=at_1,
        precision_at_3=at_3,
        precision_at_5=at_5,
        micro_average_precision=ranking.curve().average_precision,
        macro_average_precision=float(np.mean(per_label)),
        micro_precision=float(ratio(hits.sum(), chosen.sum())),
        micro_recall=float(ratio(hits.sum(), support.sum())),
        exact_match=exact / documents,
        loss=loss / documents / scores.labels,
    )
    if outcome.structure.is_single:
        metrics["accuracy"] = metrics["exact_match"]
    if outcome.structure.levels:
        metrics["levels"] = _by_level(outcome.structure.levels, np.stack([hits, chosen, support]))
    return metrics


def headline(metrics: Metrics) -> dict[str, str]:
    """Return the titles of the scores to show, by their keys."""
    if "accuracy" not in metrics:
        return HEADLINE
    return {"exact_match": "accuracy"} | {k: v for k, v in HEADLINE.items() if k != "exact_match"}


def _by_level(levels: tuple[int, ...], counts: np.ndarray) -> list[Level]:
    """Score each level, from int[3, labels]: each label's hits, choices and support."""
    found = []
    for level in sorted(set(levels)):
        labels = np.flatnonzero(np.equal(levels, level))
        micro, macro = micro_f1(*counts[:, labels]), macro_f1(*counts[:, labels])
        found.append(Level(level=level, labels=len(labels), micro_f1=micro, macro_f1=macro))
    return found
