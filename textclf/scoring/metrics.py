"""Multilabel metrics, summed over blocks and divided once. They agree with scikit-learn's."""

from typing import Any

import numpy as np

from textclf.scoring.outcome import Outcome

_TOP = (1, 3, 5)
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


def top_labels(scores: np.ndarray, k: int) -> np.ndarray:
    """Return int[documents, min(k, labels)], each row's best labels from the highest down."""
    k = min(k, scores.shape[1])
    best = np.sort(np.argpartition(-scores, k - 1, axis=1)[:, :k], axis=1)
    order = np.argsort(-np.take_along_axis(scores, best, 1), axis=1, kind="stable")
    return np.take_along_axis(best, order, 1)


def ratio(top: Any, bottom: Any) -> Any:
    """Divide counts, with 0 for 0/0."""
    return top / np.maximum(bottom, 1)


def measure(outcome: Outcome) -> dict[str, Any]:
    """Score every document once. Macro averages run over all of the model's labels."""
    scores, ranking = outcome.scores, outcome.ranking
    hits, chosen = np.zeros((2, scores.labels), np.int64)
    top_hits = np.zeros(max(_TOP))
    exact, loss = 0, 0.0
    for block, true, said in outcome.blocks():
        hits += (true & said).sum(0)
        chosen += said.sum(0)
        exact += int((true == said).all(1).sum())
        best = np.take_along_axis(true, top_labels(block, max(_TOP)), 1).sum(0)
        top_hits[: len(best)] += best
        loss -= float(np.log(np.where(true, block, 1 - block).clip(1e-7)).sum(dtype=np.float64))
    documents, support = scores.documents, ranking.support
    per_label = [ranking.curve(label).average_precision for label in range(scores.labels)]
    return {
        "documents": documents,
        "micro_f1": float(ratio(2 * hits.sum(), chosen.sum() + support.sum())),
        "macro_f1": float(ratio(2 * hits, chosen + support).mean()),
        **{f"precision_at_{k}": float(top_hits[:k].sum() / k / documents) for k in _TOP},
        "micro_average_precision": ranking.curve().average_precision,
        "macro_average_precision": float(np.mean(per_label)),
        "micro_precision": float(ratio(hits.sum(), chosen.sum())),
        "micro_recall": float(ratio(hits.sum(), support.sum())),
        "exact_match": exact / documents,
        "loss": loss / documents / scores.labels,
    }
