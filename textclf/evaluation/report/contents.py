"""What a report is made from, and its two tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from textclf.corpus.document import Document
from textclf.scoring.metrics import ratio
from textclf.scoring.review import MOST_SUSPECTS, Case, Review
from textclf.scoring.thresholds import NEVER

Heads = dict[str, dict[str, Any]]  # each head's metrics


class Part(NamedTuple):
    """Documents that were scored together."""

    heads: Heads
    review: Review
    documents: dict[int, Document]  # those that the review names, by row


class LabelRow(NamedTuple):
    label: str
    support: int
    predicted: int
    precision: float
    recall: float
    f1: float
    average_precision: float
    threshold: float | None  # None where the label is never chosen, or not by a threshold


class Example(NamedTuple):
    part: str
    document: Document
    case: Case


@dataclass(frozen=True)
class Report:
    title: str
    labels: list[str]
    parts: dict[str, Part]  # The last is shown in detail.
    subject: str = "blend"  # what the main head is called beside the others
    is_tuned: bool = False  # on the part named valid
    history: Mapping[str, Any] = field(default_factory=dict)  # the run's metrics.json
    settings: Mapping[str, Any] = field(default_factory=dict)  # the run's config.json
    notes: Sequence[str] = ()

    @property
    def shown(self) -> str:
        return list(self.parts)[-1]

    @property
    def review(self) -> Review:
        return self.parts[self.shown].review

    @cached_property
    def label_rows(self) -> list[LabelRow]:
        """In the order of `labels`."""
        review = self.review
        hits, chosen, support = review.hits, review.chosen, review.ranking.support
        thresholds = np.full(len(hits), NEVER) if review.thresholds is None else review.thresholds
        shares = ratio(hits, chosen), ratio(hits, support), ratio(2 * hits, chosen + support)
        areas = [review.ranking.curve(label).average_precision for label in range(len(hits))]
        columns = [values.tolist() for values in (support, chosen, *shares)]
        limits = [None if value == NEVER else value for value in thresholds.tolist()]
        return list(map(LabelRow, self.labels, *columns, areas, limits))

    def examples(self, part: str, cases: list[Case]) -> list[Example]:
        return [Example(part, self.parts[part].documents[case.row], case) for case in cases]

    @cached_property
    def suspects(self) -> list[Example]:
        """The likely label errors of all parts, the likeliest first."""
        found = [e for n, p in self.parts.items() for e in self.examples(n, p.review.suspects)]
        return sorted(found, key=lambda example: -example.case.weight)[:MOST_SUSPECTS]
