"""Score a model, or another model's predictions, on labelled documents. Nothing is tuned here."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from textclf.corpus.document import Document
from textclf.datasets.dataset import Dataset
from textclf.evaluation.copies import Copies
from textclf.evaluation.labelled import Labelled
from textclf.evaluation.predictions import Predictions
from textclf.members.base import Member, in_chunks, in_pieces
from textclf.model.bundle import Bundle
from textclf.model.model import Model
from textclf.scoring.comparison import BLEND, Rival, Standings, Tallies, identify, lead, tally_of
from textclf.scoring.metrics import Outcome, ReviewPoint
from textclf.scoring.mistakes import Mistakes, find_mistakes
from textclf.scoring.review import Review
from textclf.scoring.scores import Scores, label_matrix
from textclf.system import log
from textclf.text.words import Texts

THEIRS, OURS = "predictions", "run"  # what the two are called beside each other
_LABELS_NAMED = 10


class Evaluation(NamedTuple):
    """The result for documents that were scored together. All but `standings` is the main one's."""

    standings: Standings
    mistakes: Mistakes
    documents: dict[int, Document]  # those that the mistakes name, by row
    tallies: Tallies
    review_curve: list[ReviewPoint]  # empty for another program's predictions

    @classmethod
    def of(
        cls,
        outcome: Outcome,
        rivals: dict[str, Rival],
        documents: Iterable[Document],
        copies: Copies,
        bundle: Bundle | None = None,
    ) -> Self:
        """Measure the outcome of a bundle's model, or without one of another program."""
        metrics, mistakes, curve = copies.measure(outcome), find_mistakes(outcome), []
        if bundle:
            review = Review(outcome)
            curve = review.curve()
            if flagged := review.under(bundle.model.rule):
                metrics["review"] = flagged
            if cost := bundle.rule_cost(outcome):
                metrics["rule_cost"] = cost
        rows, named, hashes, seen = mistakes.rows, {}, [], Counter[int]()
        for row, document in enumerate(documents):
            own = identify(document)
            hashes.append(own ^ seen[own])  # Each copy is paired with its own counterpart.
            seen[own] += 1
            if row in rows:
                named[row] = document
        tallies = Tallies(np.array(hashes, np.uint64), tally_of(outcome))
        standings = Standings(metrics, rivals, BLEND if bundle else THEIRS)
        return cls(standings, mistakes, named, tallies, curve)

    @property
    def unknown_labels(self) -> dict[str, int]:
        """The given labels that the model lacks, in the order of the last columns."""
        return self.standings.main.get("unknown_labels", {})


def evaluate(labelled: Labelled, copies: Copies, bundle: Bundle) -> Evaluation:
    """Score a model beside each of its members alone. A label that it lacks counts as a miss."""
    truth, unknown = _truth(labelled, bundle.model.labels)
    scored = labelled.held_out_logits or bundle.members
    alone = {name: own.model for name, own in bundle.alone.items() if name in scored}
    outcomes = _outcomes({BLEND: bundle.model, **alone}, labelled, truth)
    main = outcomes.pop(BLEND)
    rivals = {name: _rival(outcome, main, copies) for name, outcome in outcomes.items()}
    evaluation = Evaluation.of(main, rivals, labelled.documents(), copies, bundle)
    evaluation.standings.main["unknown_labels"] = unknown
    evaluation.standings.main["unreachable_labels"] = bundle.model.unreachable_labels
    return evaluation


def evaluate_test_part(dataset: Dataset, learnt: Dataset, bundle: Bundle) -> Evaluation:
    """Score a model that has learnt some documents of the shards on their test part."""
    copies = Copies.of_part(dataset.part("test"), learnt)
    return evaluate(Labelled.of_part(dataset, "test"), copies, bundle)


def compare(
    labelled: Labelled, copies: Copies, labels: list[str], theirs: Predictions, ours: Model | None
) -> Evaluation:
    """Score predictions, and beside them a model if there is one, which then gives the `labels`."""
    truth, unknown = _truth(labelled, labels)
    main, never_given = theirs.outcome(labelled, [*labels, *unknown], truth)
    outcomes = _outcomes({OURS: ours}, labelled, truth) if ours else {}
    rivals = {name: _rival(outcome, main, copies) for name, outcome in outcomes.items()}
    evaluation = Evaluation.of(main, rivals, labelled.documents(), copies)
    evaluation.standings.main["unknown_labels"] = unknown
    evaluation.standings.main["unknown_predicted_labels"] = dict(never_given.most_common())
    if ours:
        evaluation.standings.main["unreachable_labels"] = ours.unreachable_labels
    return evaluation


def _rival(outcome: Outcome, main: Outcome, copies: Copies) -> Rival:
    return Rival(copies.measure(outcome), lead(tally_of(main), tally_of(outcome)))


def _outcomes(
    models: Mapping[str, Model], labelled: Labelled, truth: sparse.csr_array
) -> dict[str, Outcome]:
    """Let each model choose exactly as it would in predicting. They share their members' work."""
    scores: dict[str, list[Scores]] = {name: [] for name in models}
    chosen: dict[str, list[sparse.csr_array]] = {name: [] for name in models}
    members = {name: member for model in models.values() for name, member in model.members.items()}
    for logits in _logits(members, labelled, truth, max(own.cores for own in models.values())):
        for name, model in models.items():
            block = model.blend(logits)
            scores[name].append(block.compact(model.blend.kept_labels))
            chosen[name].append(model.rule.chosen(block))
    return {
        name: Outcome.of(
            Scores.joined(scores[name]), sparse.vstack(chosen[name], "csr"), truth, model.rule
        )
        for name, model in models.items()
    }


def _logits(
    members: Mapping[str, Member], labelled: Labelled, truth: sparse.csr_array, cores: int
) -> Iterator[Mapping[str, Scores]]:
    def logits(texts: Texts) -> dict[str, Scores]:
        return {name: member.logits(texts) for name, member in members.items()}

    if labelled.held_out_logits:
        yield labelled.held_out_logits
        return
    with log.progress("Scoring", truth.shape[0]) as advance:
        for chunk in in_chunks(labelled.documents(), truth.shape[1]):
            yield from in_pieces(logits, [document.text for document in chunk], cores)
            advance(len(chunk))


def unknown_label_notes(part: Evaluation) -> list[str]:
    """Say which labels the model does not have, and what became of them in the scores."""
    predicted = part.standings.main.get("unknown_predicted_labels", {})
    cases = [
        (part.unknown_labels, "given", "count as misses"),
        (predicted, "predicted", "are left out of the scores"),
    ]
    return [
        f"{len(labels):,} labels, {verb} {sum(labels.values()):,} times, are unknown to the model "
        f"and {fate}: {log.some(list(labels), _LABELS_NAMED)}. "
        "Check their spelling, or train on data that has them."
        for labels, verb, fate in cases
        if labels
    ]


def _truth(labelled: Labelled, labels: list[str]) -> tuple[sparse.csr_array, dict[str, int]]:
    """Return 0/1 [documents, labels and then unknown ones], and how often each of those occurs."""
    counts = Counter(name for document in labelled.documents() for name in document.labels)
    known = set(labels)
    unknown = {name: count for name, count in counts.most_common() if name not in known}
    truth, _ = label_matrix((d.labels for d in labelled.documents()), [*labels, *unknown])
    return truth, unknown
