"""Score several classifiers on the same documents."""

from collections.abc import Iterable
from typing import NamedTuple

from textclf.corpus.document import Document
from textclf.scoring.bootstrap import lead, tally
from textclf.scoring.metrics import measure
from textclf.scoring.outcome import Outcome
from textclf.scoring.review import Review, review
from textclf.scoring.standings import BLEND, Rival, Standings


class Part(NamedTuple):
    """The result for documents that were scored together."""

    standings: Standings
    review: Review  # of the main classifier
    documents: dict[int, Document]  # those that the review names, by row

    @property
    def unknown_labels(self) -> dict[str, int]:
        """The given labels that the model lacks, in the order of the review's last columns."""
        return self.standings.main.get("unknown_labels", {})


class Scoreboard:
    """Starts from the main classifier's outcome, and takes its rivals' one at a time."""

    def __init__(self, outcome: Outcome, subject: str = BLEND) -> None:
        self.standings = Standings(measure(outcome), {}, subject)
        self._tally, self._review = tally(outcome), review(outcome)

    def add_rival(self, name: str, outcome: Outcome) -> None:
        """Score another classifier, and the main one's lead over it."""
        self.standings.rivals[name] = Rival(measure(outcome), lead(self._tally, tally(outcome)))

    def part(self, documents: Iterable[Document]) -> Part:
        """Return the result, given the documents that were scored, in order."""
        rows = self._review.rows
        named = {row: document for row, document in enumerate(documents) if row in rows}
        return Part(self.standings, self._review, named)
