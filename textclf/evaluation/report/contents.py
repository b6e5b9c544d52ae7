"""What a report is made from, and its two tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from textclf.corpus.document import Document
from textclf.evaluation.scoreboard import Part
from textclf.members.history import History
from textclf.runs.settings import RunSettings
from textclf.scoring.learning_curve import SizePoint
from textclf.scoring.metrics import f1, ratio
from textclf.scoring.precision import NEVER
from textclf.scoring.ranking import ENOUGH_EXAMPLES
from textclf.scoring.review import MOST_SUSPECTS, Case, Review


class LabelRow(NamedTuple):
    """One row of labels.csv."""

    label: str
    support: int
    predicted: int
    precision: float
    recall: float
    f1: float
    average_precision: float
    threshold: float | None  # None where the label is never chosen, or not by a threshold

    @property
    def hits(self) -> int:
        """The documents that were rightly given the label."""
        return round(self.recall * self.support)

    @property
    def missed(self) -> int:
        """The documents that have the label and did not get it."""
        return self.support - self.hits

    @property
    def wrong(self) -> int:
        """The documents that got the label and do not have it."""
        return self.predicted - self.hits

    @property
    def mistakes(self) -> int:
        """Both kinds together."""
        return self.missed + self.wrong


class Example(NamedTuple):
    """A mistake or a likely label error, with its document."""

    part: str
    document: Document
    case: Case


@dataclass(frozen=True)
class Report:
    """Everything that the page and the tables show."""

    title: str
    model_labels: list[str]
    parts: dict[str, Part]  # The last is shown in detail.
    is_tuned: bool = False  # on the part named valid
    has_test_part: bool = False  # whether or not it is among `parts`
    history: History | None = None
    settings: RunSettings | None = None
    notes: Sequence[str] = ()  # warnings
    remarks: Sequence[str] = ()  # on how the model was made, and what to expect of it
    rule: Sequence[str] = ()  # sentences on the decision rule
    learning_curve: Sequence[SizePoint] = ()

    @property
    def shown(self) -> str:
        """The name of the part that is shown in detail."""
        return list(self.parts)[-1]

    @property
    def review(self) -> Review:
        """That part's mistakes and curves."""
        return self.parts[self.shown].review

    @cached_property
    def labels(self) -> list[str]:
        """The model's labels, and then those that only the documents have."""
        return [*self.model_labels, *self.parts[self.shown].unknown_labels]

    @cached_property
    def label_rows(self) -> list[LabelRow]:
        """One row for each of `labels`, in their order."""
        review = self.review
        hits, chosen, support = review.hits, review.chosen, review.ranking.support
        thresholds = np.full(len(hits), NEVER) if review.thresholds is None else review.thresholds
        shares = ratio(hits, chosen), ratio(hits, support), f1(hits, chosen, support)
        areas = [review.ranking.curve(label).average_precision for label in range(len(hits))]
        columns = [values.tolist() for values in (support, chosen, *shares)]
        limits = [None if value == NEVER else value for value in thresholds.tolist()]
        return list(map(LabelRow, self.labels, *columns, areas, limits))

    @cached_property
    def costliest(self) -> list[int]:
        """Every label's number, from the most mistakes down."""
        rows = self.label_rows
        return sorted(range(len(rows)), key=lambda n: (-rows[n].mistakes, -rows[n].support))

    @cached_property
    def weakest(self) -> list[int]:
        """The labels that have enough examples to be judged and any mistake, from the lowest F1."""
        rows = self.label_rows
        judged = [
            n for n in self.costliest if rows[n].support >= ENOUGH_EXAMPLES and rows[n].mistakes
        ]
        return sorted(judged, key=lambda n: rows[n].f1)

    def gain(self, label: int) -> float:
        """Return how far micro-F1 would rise if one label had no mistakes."""
        hits, row = self.review.hits.sum(), self.label_rows[label]
        chosen, support = self.review.chosen.sum(), self.review.ranking.support.sum()
        mended = f1(hits + row.missed, chosen + row.missed - row.wrong, support)
        return float(mended - f1(hits, chosen, support))

    def examples(self, part: str, cases: list[Case]) -> list[Example]:
        """Join a part's cases with their documents."""
        return [Example(part, self.parts[part].documents[case.row], case) for case in cases]

    @cached_property
    def suspects(self) -> list[Example]:
        """The likely label errors of all parts, the likeliest first."""
        examples = [
            example
            for name, part in self.parts.items()
            for example in self.examples(name, part.review.suspects)
        ]
        return sorted(examples, key=lambda example: -example.case.weight)[:MOST_SUSPECTS]
