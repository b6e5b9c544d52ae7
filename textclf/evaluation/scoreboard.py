"""Score several classifiers on the same documents."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from textclf.corpus.document import Document
from textclf.model.model import Model
from textclf.scoring.bootstrap import forecast, lead, tally
from textclf.scoring.metrics import ReviewPoint, measure
from textclf.scoring.outcome import Outcome
from textclf.scoring.review import Review, review
from textclf.scoring.standings import BLEND, Rival, Standings
from textclf.scoring.tallies import Tallies, identify
from textclf.scoring.tradeoffs import Reviewing

_ALL = slice(None)


class Part(NamedTuple):
    """The result for documents that were scored together."""

    standings: Standings
    review: Review  # of the main classifier
    documents: dict[int, Document]  # those that the review names, by row
    tallies: Tallies  # of the main classifier
    review_curve: list[ReviewPoint]  # empty for another program's predictions

    @property
    def unknown_labels(self) -> dict[str, int]:
        """The given labels that the model lacks, in the order of the review's last columns."""
        return self.standings.main.get("unknown_labels", {})


class Scoreboard:
    """Starts from the main classifier's outcome, and takes its rivals' one at a time.

    Where classifiers were tuned on these documents, each comes with its `untuned_tally` too, from
    which the intervals are then taken.
    """

    def __init__(
        self, outcome: Outcome, subject: str = BLEND, untuned: np.ndarray | None = None
    ) -> None:
        self.standings = Standings(measure(outcome), {}, subject)
        self._tally, self._untuned, self._review = tally(outcome), untuned, review(outcome)
        self._review_curve: list[ReviewPoint] = []

    def add_rule(self, model: Model, outcome: Outcome) -> None:
        """Add what the main classifier's rule costs, and what reviewing would gain."""
        reviewing = Reviewing(outcome)
        self._review_curve = reviewing.curve()
        if flagged := reviewing.under(model.rule):
            self.standings.main["review"] = flagged
        if cost := model.rule_cost(outcome.scores, outcome.truth):
            self.standings.main["rule_cost"] = cost

    def add_rival(
        self,
        name: str,
        outcome: Outcome,
        untuned: np.ndarray | None = None,
        rows: np.ndarray | slice = _ALL,
    ) -> None:
        """Score another classifier, and the main one's lead on the `rows` that it has."""
        leads = lead(self._tally[rows], tally(outcome))
        if self._untuned is not None:
            for metric, (low, high) in forecast(self._untuned[rows], untuned).items():
                seen = leads[metric]["difference"]
                leads[metric] |= {"low": min(low, seen), "high": max(high, seen)}
        self.standings.rivals[name] = Rival(measure(outcome), leads)

    def part(self, documents: Iterable[Document]) -> Part:
        """Return the result, given the documents that were scored, in order."""
        rows, named, hashes = self._review.rows, {}, []
        for row, document in enumerate(documents):
            hashes.append(identify(document))
            if row in rows:
                named[row] = document
        tallies = Tallies(np.array(hashes, np.uint64), self._tally)
        return Part(self.standings, self._review, named, tallies, self._review_curve)
