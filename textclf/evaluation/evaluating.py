"""Score a model, or another model's predictions, on labelled documents. Nothing is tuned here."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import count
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from textclf.corpus.documents import Document, Documents
from textclf.corpus.relabelling import LabelUses
from textclf.datasets.dataset import Dataset
from textclf.evaluation.copies import Copies
from textclf.evaluation.labelled import LabelledDocuments
from textclf.evaluation.predictions import Predictions
from textclf.members.base import most_rows
from textclf.model.bundle import Bundle
from textclf.model.model import Model
from textclf.scoring.comparison import BLEND, Rival, Standings, Tallies, identify, lead, tally_of
from textclf.scoring.metrics import Outcome, ReviewPoint
from textclf.scoring.mistakes import Mistakes, find_mistakes
from textclf.scoring.review import Review
from textclf.scoring.scores import Scores, label_matrix
from textclf.system import log
from textclf.system.pool import in_parallel
from textclf.text.texts import Texts, rebatch

THEIRS, OURS = "predictions", "run"  # what the two are called beside each other
_LABELS_NAMED = 10
EXCERPT_CHARACTERS = 300


class Evaluation(NamedTuple):
    """The result for documents that were scored together. All but `standings` is the main one's."""

    standings: Standings
    mistakes: Mistakes
    documents: dict[int, Document]  # those that the mistakes name, by row
    mistaken: Documents  # all that have a mistake, with only the start of their texts
    tallies: Tallies
    review_curve: list[ReviewPoint]  # empty for another program's predictions

    @classmethod
    def of(
        cls,
        outcome: Outcome,
        rivals: dict[str, Rival],
        batches: Iterable[Documents],
        copies: Copies,
        bundle: Bundle | None = None,
    ) -> Self:
        """Measure the outcome of a bundle's model, or without one of another program."""
        metrics, mistakes, curve = copies.measure(outcome), find_mistakes(outcome), []
        if bundle:
            review = Review(outcome)
            curve = review.curve()
            if flagged := review.flag_point(bundle.model.rule):
                metrics["review"] = flagged
            if cost := bundle.rule_cost(outcome):
                metrics["rule_cost"] = cost
        rows, named, hashes, first = (
            np.array(sorted(mistakes.rows), int),
            dict[int, Document](),
            [],
            0,
        )
        is_mistaken, mistaken = np.diff(mistakes.errors.indptr) > 0, []
        for batch in batches:
            some = batch[is_mistaken[first : first + len(batch)]]
            mistaken.append(replace(some, texts=some.texts.shorten(EXCERPT_CHARACTERS)))
            own = rows[(first <= rows) & (rows < first + len(batch))]
            named.update(zip(own.tolist(), batch[own - first], strict=True))
            hashes += identify(batch).tolist()
            first += len(batch)
        copy_numbers = defaultdict[int, Iterator[int]](count)  # Each copy has its own counterpart.
        hashes = [own ^ next(copy_numbers[own]) for own in hashes]
        tallies = Tallies(np.array(hashes, np.uint64), tally_of(outcome))
        standings = Standings(metrics, rivals, BLEND if bundle else THEIRS)
        return cls(standings, mistakes, named, Documents.concat(mistaken), tallies, curve)

    @property
    def unknown_labels(self) -> dict[str, int]:
        """The given labels that the model lacks, in the order of the last columns."""
        return self.standings.main.get("unknown_labels", {})


def evaluate(labelled: LabelledDocuments, copies: Copies, bundle: Bundle) -> Evaluation:
    """Score a model beside each of its members alone. A label that it lacks counts as a miss."""
    truth, unknown = _truth(labelled, bundle.model.labels)
    scored = labelled.held_out_logits or bundle.members
    alone = {name: own.model for name, own in bundle.alone.items() if name in scored}
    outcomes = _outcomes({BLEND: bundle.model, **alone}, labelled, truth)
    main = outcomes.pop(BLEND)
    rivals = {name: _rival(outcome, main, copies) for name, outcome in outcomes.items()}
    evaluation = Evaluation.of(main, rivals, labelled.batches(), copies, bundle)
    evaluation.standings.main["unknown_labels"] = unknown
    evaluation.standings.main["unreachable_labels"] = bundle.model.unreachable_labels
    return evaluation


def evaluate_test_part(dataset: Dataset, learnt: Dataset, bundle: Bundle) -> Evaluation:
    """Score a model that has learnt some documents of the shards on their test part."""
    copies = Copies.of_part(dataset.part("test"), learnt)
    return evaluate(LabelledDocuments.of_part(dataset, "test"), copies, bundle)


def compare(
    labelled: LabelledDocuments,
    copies: Copies,
    labels: list[str],
    theirs: Predictions,
    ours: Model | None,
) -> Evaluation:
    """Score predictions, and beside them a model if there is one, which then gives the `labels`."""
    truth, unknown = _truth(labelled, labels)
    main, never_given = theirs.outcome(labelled, [*labels, *unknown], truth)
    outcomes = _outcomes({OURS: ours}, labelled, truth) if ours else {}
    rivals = {name: _rival(outcome, main, copies) for name, outcome in outcomes.items()}
    evaluation = Evaluation.of(main, rivals, labelled.batches(), copies)
    evaluation.standings.main["unknown_labels"] = unknown
    evaluation.standings.main["unknown_predicted_labels"] = dict(never_given.most_common())
    if ours:
        evaluation.standings.main["unreachable_labels"] = ours.unreachable_labels
    return evaluation


def _rival(outcome: Outcome, main: Outcome, copies: Copies) -> Rival:
    return Rival(copies.measure(outcome), lead(tally_of(main), tally_of(outcome)))


def _outcomes(
    models: Mapping[str, Model], labelled: LabelledDocuments, truth: sparse.csr_array
) -> dict[str, Outcome]:
    """Let each model choose exactly as it would in predicting. They share their members' work."""
    scores: dict[str, list[Scores]] = {name: [] for name in models}
    chosen: dict[str, list[sparse.csr_array]] = {name: [] for name in models}
    for block in _decide(models, labelled):
        for name, (own_scores, own_chosen) in block.items():
            scores[name].append(own_scores)
            chosen[name].append(own_chosen)
    return {
        name: Outcome.of(
            Scores.concatenate(scores[name]), sparse.vstack(chosen[name], "csr"), truth, model.rule
        )
        for name, model in models.items()
    }


def _decide(
    models: Mapping[str, Model], labelled: LabelledDocuments
) -> Iterator[dict[str, tuple[Scores, sparse.csr_array]]]:
    """Yield each model's scores and chosen labels, for some documents at a time."""
    members = {name: member for model in models.values() for name, member in model.members.items()}

    def from_logits(logits: Mapping[str, Scores]) -> dict[str, tuple[Scores, sparse.csr_array]]:
        blocks = ((name, model, model.blend(logits)) for name, model in models.items())
        return {n: (own.compact(m.blend.kept_labels), m.rule.chosen(own)) for n, m, own in blocks}

    def from_texts(texts: Texts) -> dict[str, tuple[Scores, sparse.csr_array]]:
        advance(len(texts))
        return from_logits({name: member.logits(texts) for name, member in members.items()})

    if labelled.held_out_logits:
        yield from_logits(labelled.held_out_logits)
        return
    main = next(iter(models.values()))
    rows = min(most_rows(len(main.labels)), len(labelled) // main.cores + 1)
    pieces = rebatch((own.texts for own in labelled.documents.batches()), most_rows=rows)
    with log.progress("Scoring", len(labelled)) as advance:
        yield from in_parallel(from_texts, pieces, main.cores)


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


def _truth(
    labelled: LabelledDocuments, labels: list[str]
) -> tuple[sparse.csr_array, dict[str, int]]:
    """Return 0/1 [documents, labels and then unknown ones], and how often each of those occurs."""
    counts = LabelUses.of(labelled.labels).counts
    known = set(labels)
    unknown = {name: count for name, count in counts.most_common() if name not in known}
    truth, _ = label_matrix(labelled.labels.values, [*labels, *unknown])
    return truth[labelled.labels.codes], unknown
