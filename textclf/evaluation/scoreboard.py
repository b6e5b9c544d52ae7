"""Fit and score the heads: the classifier, and its network and baseline each alone."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from textclf.config import ThresholdConfig
from textclf.corpus.document import Document
from textclf.errors import DataError
from textclf.evaluation.comparison import Predictions
from textclf.evaluation.report.contents import Heads, Part
from textclf.model.classifier import Classifier
from textclf.model.decision import unreachable
from textclf.model.model import MAIN, Head
from textclf.runs.run import VALIDATION
from textclf.scoring.blend import FEW_DOCUMENTS, Blend, blended
from textclf.scoring.bootstrap import lead, tally
from textclf.scoring.metrics import measure
from textclf.scoring.outcome import Outcome, label_matrix
from textclf.scoring.ranking import Ranking
from textclf.scoring.review import review
from textclf.scoring.scores import Scores
from textclf.scoring.thresholds import tune_thresholds
from textclf.shards.folder import Shards
from textclf.system import console

Documents = Callable[[], Iterable[Document]]  # each call starts them again
THEIRS, _OURS = "predictions", "run"


class Scoreboard:
    """Several heads on the same documents. The main one comes first.

    subject: what the main head is called in the key of its lead over the others
    """

    def __init__(self, subject: str = "blend") -> None:
        self._subject = subject
        self._heads: Heads = {}

    def add(self, name: str, outcome: Outcome) -> None:
        self._heads[name] = measure(outcome)
        if name == MAIN:
            self._tally, self._review = tally(outcome), review(outcome)
        else:
            self._heads[name][f"{self._subject}_lead"] = lead(self._tally, tally(outcome))

    def part(self, documents: Iterable[Document]) -> Part:
        """documents: those that were scored, in order"""
        rows = self._review.rows
        named = {row: document for row, document in enumerate(documents) if row in rows}
        return Part(self._heads, self._review, named)


def fit_heads(
    members: Mapping[str, Scores], shards: Shards, goal: ThresholdConfig, run: Path
) -> tuple[dict[str, Head], Scoreboard]:
    """Tune on the members' validation logits."""
    truth, counts = shards.truth("valid")[1], shards.split("train")["labels"]
    if truth.shape[0] < FEW_DOCUMENTS:
        console.warn(
            f"With only {truth.shape[0]} validation documents, one threshold is fitted and nothing "
            "else, and the scores are rough. Add documents, or raise split.valid."
        )
    is_plain = len(members) == 1
    support = None if is_plain else np.array([counts[name] for name in shards.labels])
    groups = {MAIN: members} | ({} if is_plain else {n: {n: s} for n, s in members.items()})
    heads, board = {}, Scoreboard()
    for name, group in groups.items():
        blend = Blend.fit(group, truth, support)
        with blended(blend, members) as scores:
            ranking = Ranking.of(scores, truth)
            ranking.save(run / VALIDATION / f"{name}.npz")
            heads[name] = Head(blend, tune_thresholds(ranking, goal))
            board.add(name, Outcome(scores, truth, ranking, heads[name].thresholds))
    return heads, board


def evaluate(
    documents: Documents,
    labels: list[str],
    classifier: Classifier | None,
    theirs: Predictions | None = None,
) -> Part:
    """Score each of a classifier's heads, or else predictions and the classifier beside them."""
    truth, unknown = label_matrix((document.labels for document in documents()), labels)
    if not truth.shape[0]:
        raise DataError("There are no documents to score. Check data.path.")
    board = Scoreboard(THEIRS if theirs else "blend")
    facts: dict[str, Any] = {"unknown_labels": dict(unknown.most_common())}
    if theirs:
        with theirs.outcome(documents(), labels, truth) as (outcome, strange):
            board.add(MAIN, outcome)
        facts["unknown_predicted_labels"] = dict(strange.most_common())
    if classifier:
        heads = {_OURS: classifier.model.heads[MAIN]} if theirs else classifier.model.heads
        _score_heads(board, heads, classifier, documents(), truth)
        facts["unreachable_labels"] = unreachable(classifier.model)
    part = board.part(documents())
    part.heads[MAIN] |= facts
    return part


def _score_heads(
    board: Scoreboard,
    heads: Mapping[str, Head],
    classifier: Classifier,
    documents: Iterable[Document],
    truth: sparse.csr_array,
) -> None:
    """Score at the heads' thresholds. Nothing is tuned here."""
    with ExitStack() as stack:
        names = classifier.model.heads[MAIN].blend.weights
        members = {name: stack.enter_context(Scores(truth.shape[1])) for name in names}
        with console.progress("Scoring", truth.shape[0]) as advance:
            for chunk, logits in classifier.members(documents):
                for name, block in logits.items():
                    members[name].append(block)
                advance(len(chunk))
        for name, (blend, thresholds) in heads.items():
            with blended(blend, members) as scores:
                board.add(name, Outcome.of(scores, truth, thresholds))
