"""Find the earlier documents that probably have a new label, for which nobody has checked them.

The model itself has learnt that they lack it. So each new label gets a logistic regression in which
its few examples weigh as much as all other documents, and no single one of those can sway it.
"""

import heapq
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from textclf.corpus.documents import Document
from textclf.datasets.dataset import Dataset
from textclf.evaluation.suggestion_files import Suggestion, write_suggestions
from textclf.runs.run import Run
from textclf.text.bags import inverse_frequencies, unit_vectors, word_counts

_FEWEST_EXAMPLES = 3
_MOST_LABELS = 50
_MOST_EXAMPLES = 500  # of a label
_MOST_OTHERS = 10_000
_MOST_LISTED = 1000
_COST = 1.0
_DEVIATIONS = 2.5  # by which a likely document stands out from those without the label


class _Find(NamedTuple):
    score: float
    document: Document
    labels: list[str]


def list_new_labels(earlier: Run, dataset: Dataset, path: Path) -> None:
    """Write what `probably_missing` finds as a file of suggestions, if it finds anything."""
    if (shards := earlier.shards()) and (rows := probably_missing(Dataset.of(shards), dataset)):
        with path.open("wb") as file:
            write_suggestions(file, path, rows)


def probably_missing(earlier: Dataset, dataset: Dataset) -> list[Suggestion]:
    """List earlier documents with their probable new labels added, the surest first."""
    shards = dataset.shards
    counts, known = shards.manifest.labels, shards.manifest.relabelling(earlier.labels)
    usable = range(_FEWEST_EXAMPLES, shards.manifest.documents)
    new = [name for name in {*shards.labels} - {*known} if counts.get(name) in usable]
    new = sorted(new, key=lambda name: (-counts[name], name))[:_MOST_LABELS]
    if not new:
        return []
    finds = heapq.nlargest(_MOST_LISTED, _finds(new, earlier, dataset), key=lambda find: find.score)
    is_single = shards.manifest.summary.is_single_label
    return [
        Suggestion.of(
            document,
            shards.manifest.relabelling(labels[:1] if is_single else [*document.labels, *labels]),
            f"probably {', '.join(labels)}; it had {', '.join(document.labels) or 'none'}",
        )
        for _, document, labels in finds
    ]


def _finds(labels: list[str], earlier: Dataset, dataset: Dataset) -> Iterator[_Find]:
    from sklearn.linear_model import LogisticRegression  # slow to import, and seldom needed

    sample = _sample(labels, dataset)
    counts = word_counts([document.text for document in sample])
    weights = inverse_frequencies(counts)
    vectors, columns = unit_vectors(counts, weights), np.unique(counts.indices)
    models = [
        LogisticRegression(C=_COST, class_weight="balanced", solver="liblinear").fit(
            vectors[:, columns], [name in document.labels for document in sample]
        )
        for name in labels
    ]
    bars = [
        _bar(model.decision_function(vectors[:, columns]), name, sample)
        for name, model in zip(labels, models, strict=True)
    ]
    for chunk in dataset[dataset.is_among(earlier.keys)].batches():
        block = unit_vectors(word_counts(chunk.texts), weights)[:, columns]
        scores = np.stack([model.decision_function(block) for model in models], axis=1) - bars
        for document, row in zip(chunk, scores.tolist(), strict=True):
            lacking = {n: s for n, s in zip(labels, row, strict=True) if n not in document.labels}
            best_first = sorted(lacking, key=lacking.__getitem__, reverse=True)
            if likely := [name for name in best_first if lacking[name] >= 0]:
                yield _Find(max(lacking.values()), document, likely)


def _bar(log_odds: np.ndarray, label: str, sample: list[Document]) -> float:
    """Return the log odds from which a document is listed: even ones, or any that stand out."""
    from scipy.stats import median_abs_deviation  # slow to import

    others = log_odds[[label not in document.labels for document in sample]]
    spread = median_abs_deviation(others, scale="normal")
    return min(float(np.median(others) + _DEVIATIONS * spread), 0.0)


def _sample(labels: list[str], dataset: Dataset) -> list[Document]:
    """Return the labels' examples, and other documents from all over the corpus."""
    stride = -(-len(dataset) // _MOST_OTHERS)
    room = dict.fromkeys(labels, _MOST_EXAMPLES)
    sample = []
    for number, document in enumerate(chain.from_iterable(dataset.batches())):
        wanted = [name for name in document.labels if room.get(name, 0) > 0]
        for name in wanted:
            room[name] -= 1
        if wanted or number % stride == 0:
            sample.append(document)
    return sample
