"""From a survey and any checked rows to all that an audit has found."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from textclf.auditing import checks
from textclf.auditing.draw import FEWEST_CHECKED, Draw, progress
from textclf.auditing.members import NewGroup
from textclf.auditing.shares import Estimate, ScoreSums, ShareEstimator
from textclf.auditing.slices import Slices, differs, least_standard_errors
from textclf.auditing.survey import Survey, in_answer_labels
from textclf.corpus.documents import Documents, Labels
from textclf.corpus.tools.suggestions import CHECKED
from textclf.model.bundle import Bundle
from textclf.model.drift import NEW_GROUPS
from textclf.scoring.comparison import Interval
from textclf.scoring.metrics import pad_columns
from textclf.scoring.review import notable
from textclf.scoring.scores import label_matrix
from textclf.system import log

_LABELS_NAMED = 5
_MANY_LEARNT = 0.05  # of the documents


class Change(NamedTuple):
    """A share that differs beyond chance from the month before, or from all other slices."""

    label: int
    slice: str
    before: float
    after: float


class BySlice(NamedTuple):
    """The shares in each month or group. They rest on the model's scores alone."""

    column: str
    is_months: bool
    documents: dict[str, int]
    shares: dict[str, Estimate]
    changes: list[Change]  # the largest first


class Check(NamedTuple):
    """What the checked rows have shown."""

    rows: int
    micro_f1: Estimate
    rows_to_halve: int  # the intervals


class Files(NamedTuple):
    """The suggestion files that were written, and the commands that go with them."""

    sheet: Path | None = None
    sheet_rows: int = 0
    label_sheet: str = ""
    use_sheet: str = ""
    extend_sheet: str = ""
    label_groups: Sequence[str] = ()
    train_groups: Sequence[str] = ()  # none for an export


@dataclass(frozen=True)
class Audit:
    """Everything that the verdict, the page and audit.json say."""

    title: str
    documents: int
    labels: list[str]  # the model's, and then any that only the checked rows have
    shares: Estimate
    counted: np.ndarray  # float[labels]: the share of the documents that each was chosen for
    training: np.ndarray | None  # float[labels], unless it is a first model
    unfamiliar: int  # documents
    unfamiliar_examples: Documents
    drift: list[str]
    notes: list[str]
    groups: list[NewGroup] | None = None  # None where the model cannot tell
    by: BySlice | None = None
    check: Check | None = None
    expected_micro_f1: Interval | None = None
    files: Files = field(default_factory=Files)

    @property
    def has_changed(self) -> np.ndarray:
        """bool[labels]: those whose share differs from training's beyond chance."""
        if self.training is None:
            return np.zeros(len(self.labels), bool)
        shares, larger = self.shares.estimate, np.maximum(self.shares.estimate, self.training)
        errors = np.sqrt(self.shares.error**2 + larger * (1 - larger) / self.documents)
        comparisons = int((larger * self.documents >= 1).sum())
        return abs(shares - self.training) > least_standard_errors(comparisons) * errors


def find(title: str, bundle: Bundle, survey: Survey, by: str | None) -> Audit:
    """Estimate the shares from the scores, in all and for each slice."""
    sums, notes, estimate = survey.sums, [], _estimator(bundle)
    training = bundle.profile.shares if bundle.profile else None
    if isinstance(estimate, ShareEstimator):
        training = estimate.truth.mean(axis=0) if training is None else training
    else:
        notes.append(
            "This model has no validation scores, so nothing is known of its errors. Until rows "
            "are checked, the shares only count its labels and could be anything."
        )
    if not bundle.profile:
        notes.append(
            "This model has no summary of its training texts, so new groups were not looked for. "
            "Train it again, on labelled documents, to get one."
        )
    if survey.learnt >= _MANY_LEARNT * sums.documents:
        notes.append(
            f"The model was trained on {survey.learnt:,} of these documents. It errs less on "
            "those, so the shares are corrected too much, and any micro F1 is flattered."
        )
    return Audit(
        title,
        sums.documents,
        bundle.model.answer_labels,
        _consistent(estimate(sums), bundle),
        sums.chosen / sums.documents,
        training,
        survey.unfamiliar,
        survey.unfamiliar_examples,
        [found for measure, found in survey.drift.findings().items() if measure != NEW_GROUPS],
        notes,
        groups=[] if bundle.profile else None,
        by=_by_slice(by, survey.slices.slices(), sums, estimate) if by else None,
    )


def _consistent(shares: Estimate, bundle: Bundle) -> Estimate:
    """Make the shares of exclusive classes sum to 1, by moving the least certain ones most."""
    if not bundle.is_single_label or bundle.model.hierarchy or not shares.error.any():
        return shares
    room = shares.error**2 * shares.estimate
    moved = shares.estimate + (1 - shares.estimate.sum()) * room / (room.sum() or 1)
    return shares._replace(estimate=moved.clip(shares.low, shares.high))


class _Counter:
    """Stands in for a `ShareEstimator` where nothing is known of the model's errors."""

    def __call__(self, sums: ScoreSums) -> Estimate:
        shares = sums.chosen / sums.documents
        return Estimate(shares, np.zeros_like(shares), np.ones_like(shares))


def _estimator(bundle: Bundle) -> ShareEstimator | _Counter:
    if not bundle.sample or bundle.sample.truth is None:
        return _Counter()
    notable = bundle.sample.notable.astype(float)
    if bundle.profile:  # as the shipped model would have scored them
        notable.data = expit(logit(notable.data) + bundle.profile.refit_offsets[notable.indices])
    scores, truth = (in_answer_labels(bundle.model, own) for own in (notable, bundle.sample.truth))
    return ShareEstimator(scores, truth, not bundle.profile or bundle.profile.is_refitted)


def _by_slice(
    column: str, slices: Slices, total: ScoreSums, estimate: ShareEstimator | _Counter
) -> BySlice:
    """Compare each month with the one before, or else each slice with all others together."""
    found = {name: (sums, estimate(sums)) for name, sums in slices.sums.items()}
    rivals = {name: found[earlier] for earlier, name in pairwise(slices.months)}
    for name, sums in slices.sums.items() if len(found) > 1 and not slices.months else ():
        others = ScoreSums(*map(np.subtract, total, sums))  # type: ignore[arg-type]
        rivals[name] = others, estimate(others)
    comparisons = len(rivals) * int((total.scores >= 1).sum())
    changes = [
        Change(label, name, rival[1].estimate[label], found[name][1].estimate[label])
        for name, rival in rivals.items()
        for label in np.flatnonzero(differs(found[name], rival, comparisons)).tolist()
    ]
    return BySlice(
        column,
        bool(slices.months),
        {name: sums.documents for name, sums in slices.sums.items()},
        {name: shares for name, (_, shares) in found.items()},
        sorted(changes, key=lambda own: -abs(own.after - own.before)),
    )


def with_checks(
    audit: Audit, bundle: Bundle, sums: ScoreSums, draw: Draw, given: Sequence[Labels | None]
) -> Audit:
    """Add what a person has found, or a note that says why it cannot be used.

    given: the true labels of the first documents of the draw, and None for unchecked ones
    """
    is_checked = np.array([own is not None for own in given])
    reached, rows, skipped = progress(is_checked)
    if len(rows) < min(FEWEST_CHECKED, audit.documents):
        return replace(audit, notes=[_why_unusable(int(is_checked.sum())), *audit.notes])
    model, chances = bundle.model, draw.chances(reached)
    lists = [given[row] or () for row in rows.tolist()]
    unknown = sorted({name for own in lists for name in own} - {*model.answer_labels})
    truth, _ = label_matrix(lists, [*model.labels, *unknown])
    scores = model.scores(draw.documents.texts[rows])
    chosen = model.rule.chosen(scores)
    used = chances[rows] * len(rows) / reached
    micro_f1 = checks.checked_micro_f1(
        used, pad_columns(chosen, truth), truth, chances[skipped] * len(rows) / reached
    )

    labels, further = [*model.answer_labels, *unknown], (0, len(unknown))
    in_answers = label_matrix(([*own, *bundle.relabelling.implied(own)] for own in lists), labels)[
        0
    ]
    in_answers.sum_duplicates()
    kept: sparse.csr_array = pad_columns(in_answer_labels(model, notable(scores)), in_answers)
    sample = checks.CheckedSample(used, kept, in_answers.sign())
    padded = ScoreSums(sums.documents, *(np.pad(own, further) for own in sums[1:]))
    estimate, low, high = audit.shares
    from_scores = Estimate(
        np.pad(estimate, further), np.pad(low, further), np.append(high, [1] * len(unknown))
    )
    return replace(
        audit,
        labels=labels,
        shares=_consistent(checks.checked_shares(sample, padded, from_scores), bundle),
        counted=np.pad(audit.counted, further),
        training=None if audit.training is None else np.pad(audit.training, further),
        check=Check(len(rows), micro_f1, checks.rows_to_halve(len(rows), audit.documents)),
        notes=[*_check_notes(len(skipped), int(is_checked[reached:].sum()), unknown), *audit.notes],
    )


def _why_unusable(checked: int) -> str:
    advice = (
        f"Check at least the first {FEWEST_CHECKED} rows, in the sheet's own order, and mark the "
        f"right ones too, in the column {CHECKED}."
    )
    if checked < FEWEST_CHECKED:
        return f"Only {checked} rows are checked, which is too few for any figure. {advice}"
    return (
        f"The {checked:,} checked rows are not used, since many rows among them were passed over. "
        f"Rows that were picked, perhaps for being wrong, would give false figures. {advice}"
    )


def _check_notes(skipped: int, unused: int, unknown: list[str]) -> list[str]:
    notes = {
        f"{skipped:,} rows among the checked ones were passed over. The micro F1's interval allows "
        "for that, but the shares take them to be like the others.": skipped,
        f"{unused:,} checked rows are not used, since they come after a long gap. Check the rows "
        "before them.": unused,
        f"The checked rows have labels that the model lacks: {log.some(unknown, _LABELS_NAMED)}. "
        "They count as missed. If any is a slip, correct its spelling.": unknown,
    }
    return [note for note, applies in notes.items() if applies]
