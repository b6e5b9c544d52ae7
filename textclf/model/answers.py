"""What is said of a batch of documents: their labels, their best scores, and why."""

from dataclasses import dataclass
from functools import cached_property
from typing import NotRequired, TypedDict

import numpy as np

from textclf.corpus.documents import Documents
from textclf.model.explain import LogOdds, Word, explain
from textclf.model.model import Model
from textclf.scoring.decision import DecisionRule
from textclf.scoring.scores import RankedLabels, Scores

_SCORES_SHOWN = 20
Explanations = dict[str, list[Word]]  # by label


class Prediction(TypedDict):
    """The answer for one document."""

    id: str
    labels: list[str]  # the chosen ones, the surest first
    scores: dict[str, float]  # of those and of the top 20
    review: NotRequired[bool]  # whether a person should check it
    unfamiliar: NotRequired[bool]  # only where it is true
    unused: NotRequired[dict[str, list[str]]]  # by column, from the server
    explanations: NotRequired[Explanations]


@dataclass(frozen=True)
class Answers:
    """The fields of some documents' predictions, as columns. Each is worked out when asked for."""

    model: Model
    documents: Documents
    scores: Scores
    rule: DecisionRule  # chooses the labels. The flag for review is that of the model's own.
    explained_by: LogOdds | None = None  # scores a text's variants, if explanations are wanted
    shows_all: bool = False  # of the scores that the model has

    @cached_property
    def chosen(self) -> RankedLabels:
        """The `answer_labels` that each document gets, the surest first, and then parents."""
        chosen, hierarchy = self.scores.rank(self._is_chosen), self.model.hierarchy
        return hierarchy.add_parents(chosen) if hierarchy else chosen

    @cached_property
    def shown(self) -> RankedLabels:
        """The labels whose scores are given: the chosen ones and the best few."""
        scores, hierarchy = self.scores, self.model.hierarchy
        count = scores.values.shape[1] if self.shows_all else _SCORES_SHOWN
        lowest = scores.values.min(axis=1, keepdims=True, where=self._is_chosen, initial=np.inf)
        slots = scores.top((scores.values >= lowest).sum(axis=1).max(initial=count))
        is_shown = np.take_along_axis(self._is_chosen, slots, 1)
        is_shown[:, :count] = True
        places = np.repeat(np.arange(len(slots)), is_shown.sum(axis=1)), slots[is_shown]
        best = RankedLabels(
            places[0], scores.all_labels[places], scores.values[places], len(scores)
        )
        return hierarchy.lift_ranked(best) if hierarchy else best

    @cached_property
    def review(self) -> np.ndarray | None:
        """bool[documents]: those that a person should check, if the model flags any."""
        flagged = self.model.rule.flagged(self.scores)
        return None if flagged is None else flagged | self.unfamiliar

    @cached_property
    def unfamiliar(self) -> np.ndarray:
        """bool[documents]: those that are so unlike the training texts that no label may fit."""
        words, texts = self.model.words, self.documents.texts
        return words.is_unfamiliar(texts) if words and texts else np.zeros(len(texts), bool)

    @cached_property
    def explanations(self) -> list[Explanations]:
        """For each document, the words behind its chosen labels, or else behind the closest."""
        if not self.explained_by:
            return []
        chosen, found = self.scores.rank(self._is_chosen), []
        for row, own in enumerate(chosen.split(chosen.labels.tolist())):
            labels = list(own) or [self._closest(row)]
            words = explain(self.documents.texts[row : row + 1], labels, self.explained_by)
            by_label = {self.model.labels[n]: each for n, each in zip(labels, words, strict=True)}
            hierarchy = self.model.hierarchy
            found.append(hierarchy.pass_up(by_label) if hierarchy and own else by_label)
        return found

    def scores_by_name(self) -> list[dict[str, float]]:
        """Return each document's `shown` scores."""
        names, scores = (
            self.shown.names(self.model.answer_labels),
            self.shown.split([*self.shown.scores]),
        )
        return list(map(dict, map(zip, names, scores)))

    def predictions(self) -> list[Prediction]:
        """Return a record for each document."""
        columns = (
            self.documents.ids,
            self.chosen.names(self.model.answer_labels),
            self.scores_by_name(),
        )
        rows = [Prediction(id=a, labels=b, scores=c) for a, b, c in zip(*columns, strict=True)]
        for row, flag in zip(
            rows, () if self.review is None else self.review.tolist(), strict=False
        ):
            row["review"] = flag
        for number in np.flatnonzero(self.unfamiliar):
            rows[number]["unfamiliar"] = True
        for row, explanations in zip(rows, self.explanations, strict=False):
            row["explanations"] = explanations
        return rows

    @cached_property
    def _is_chosen(self) -> np.ndarray:
        return self.rule.marks(self.scores)

    def _closest(self, row: int) -> int:
        """Return the label of one document that comes nearest to its threshold."""
        labels = self.scores.all_labels[row]
        nearness = self.scores.values[row] / self.rule.thresholds[labels].clip(1e-9)
        return int(labels[nearness.argmax()])
