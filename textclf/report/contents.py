"""What a report is made from, and its two tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from textclf.corpus.documents import Document
from textclf.evaluation.evaluating import Evaluation
from textclf.members.checkpoints import History
from textclf.runs.advice import Step
from textclf.runs.metrics import ColumnGain, SizePoint
from textclf.runs.settings import RunSettings
from textclf.scoring.metrics import Counts
from textclf.scoring.mistakes import MOST_SUSPECTS, Case, Mistakes, costliest_labels, weakest_labels
from textclf.scoring.thresholds import NEVER

_FEW_LABELS, _MOST_LISTED = 100, 10_000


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


class Band(NamedTuple):
    """The labels that are about equally common, with their micro averages."""

    examples: str  # of each label, as in "10 to 99"
    labels: int
    share: float  # of all examples
    precision: float
    recall: float
    f1: float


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
    parts: dict[str, Evaluation]  # The last is shown in detail.
    is_tuned: bool = False  # on the part named valid
    has_test_part: bool = False  # whether or not it is among `parts`
    history: History | None = None
    settings: RunSettings | None = None
    notes: Sequence[str] = ()  # warnings
    remarks: Sequence[str] = ()  # on how the model was made, and what to expect of it
    outlook: Sequence[str] = ()  # those of them that stand beside the scores at the top
    stage_seconds: Mapping[str, float] = field(default_factory=dict)
    rule: Sequence[str] = ()  # sentences on the decision rule
    learning_curve: Sequence[SizePoint] = ()
    column_gains: Sequence[ColumnGain] = ()
    steps: Sequence[Step] = ()  # that the terminal advises too
    run: Path | None = None  # that its commands name

    @property
    def shown(self) -> str:
        """The name of the part that is shown in detail."""
        return list(self.parts)[-1]

    @property
    def mistakes(self) -> Mistakes:
        """That part's mistakes and curves."""
        return self.parts[self.shown].mistakes

    @cached_property
    def labels(self) -> list[str]:
        """The model's labels, and then those that only the documents have."""
        return [*self.model_labels, *self.parts[self.shown].unknown_labels]

    @cached_property
    def label_rows(self) -> list[LabelRow]:
        """One row for each of `labels`, in their order."""
        found, counts = self.mistakes, self.mistakes.counts
        thresholds = (
            np.full(len(counts.hits), NEVER) if found.thresholds is None else found.thresholds
        )
        shares = counts.precision, counts.recall, counts.f1, found.ranking.average_precisions
        columns = [values.tolist() for values in (counts.support, counts.chosen, *shares)]
        limits = [None if value == NEVER else value for value in thresholds.tolist()]
        return list(map(LabelRow, self.labels, *columns, limits))

    @cached_property
    def costliest(self) -> list[int]:
        """Every label's number, from the most mistakes down."""
        return costliest_labels(self.mistakes.counts).tolist()

    @cached_property
    def listed(self) -> list[int]:
        """The costliest labels, as many as a page can hold and open quickly, and the weakest."""
        return list(dict.fromkeys([*self.costliest[:_MOST_LISTED], *self.weakest[:_FEW_LABELS]]))

    @cached_property
    def weakest(self) -> list[int]:
        """The labels that have enough examples to be judged and any mistake, from the lowest F1."""
        return weakest_labels(self.mistakes.counts).tolist()

    @property
    def bands(self) -> list[Band]:
        """The labels grouped by their number of examples, the commonest first, if they are many."""
        counts, bands = self.mistakes.counts, []
        digits = np.ceil(np.log10(counts.support + 1)).astype(int)
        for own in np.unique(digits)[::-1].tolist() if len(digits) > _FEW_LABELS else ():
            total = counts.where(digits == own).total
            examples = f"{10 ** (own - 1):,} to {10**own - 1:,}" if own else "none"
            share = total.support / max(counts.total.support, 1)
            scores = total.precision, total.recall, total.f1
            bands.append(Band(examples, int((digits == own).sum()), share, *scores))
        return bands

    def gain(self, label: int) -> float:
        """Return how far micro-F1 would rise if one label had no mistakes."""
        now, row = self.mistakes.counts.total, self.label_rows[label]
        mended = Counts(now.hits + row.missed, now.chosen + row.missed - row.wrong, now.support)
        return mended.micro_f1 - now.micro_f1

    def examples(self, part: str, cases: list[Case]) -> list[Example]:
        """Join a part's cases with their documents."""
        return [Example(part, self.parts[part].documents[case.row], case) for case in cases]

    @cached_property
    def suspects(self) -> list[Example]:
        """The likely label errors of all parts, the likeliest first."""
        examples = [
            example
            for name, part in self.parts.items()
            for example in self.examples(name, part.mistakes.suspects)
        ]
        return sorted(examples, key=lambda example: -example.case.weight)[:MOST_SUSPECTS]
