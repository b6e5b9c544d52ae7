"""Raw text in, scores and labels out."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import compress
from typing import Any, NotRequired, TypedDict

import numpy as np

from textclf.corpus.document import Document, chunked
from textclf.errors import ConfigError
from textclf.members.base import in_chunks
from textclf.model.explain import LogOdds, Word, explain
from textclf.model.inputs import Inputs, as_documents
from textclf.model.model import Model
from textclf.scoring.decision import DecisionRule
from textclf.scoring.scores import Scores

_SCORES_SHOWN = 20


class Prediction(TypedDict):
    """The answer for one document."""

    id: str
    labels: list[str]  # the chosen ones, the surest first
    scores: dict[str, float]  # of those and of the top 20
    review: NotRequired[bool]  # whether a person should check it
    explanations: NotRequired[dict[str, list[Word]]]


class Classifier:
    """A model that is ready to label texts. `textclf.load` returns one."""

    def __init__(self, model: Model, text_columns: Sequence[str] = ()) -> None:
        model.prepare()
        self._text_columns = text_columns  # of a data frame, as the training file had them
        self.model, self._names = model, np.array(model.labels, object)

    @property
    def labels(self) -> list[str]:
        """The label names, in the order of `predict_proba`'s columns."""
        return self.model.answer_labels

    @property
    def thresholds(self) -> np.ndarray:
        """float[labels]. A label is chosen from this score up, unless the model chooses one."""
        thresholds, hierarchy = self.model.rule.thresholds, self.model.hierarchy
        return -hierarchy.lift(-thresholds[None])[0] if hierarchy else thresholds

    def predict(self, texts: Inputs, *, top_k: int | None = None) -> list[list[str]]:
        """Return each text's labels, the surest first, and then their parents.

        top_k: choose that many, or at most that many if the model was loaded with a rule
        """
        if top_k is not None and top_k < 1:
            raise ConfigError(f"top_k={top_k} is not possible: it must be 1 or more.")
        rule = self.model.rule.for_request(top_k)
        return [
            self._with_parents([self.model.labels[label] for label in chosen])
            for _, scores in self.scored(self._documents(texts))
            for chosen in rule.choose(scores)
        ]

    def needs_review(self, texts: Inputs) -> list[bool]:
        """Tell for each text whether it is among the least sure, which a person should check."""
        flags: list[bool] = []
        for _, scores in self.scored(self._documents(texts)):
            if (flagged := self.model.rule.flagged(scores)) is None:
                raise ConfigError("This model flags nothing. Load it with a share: review=0.1.")
            flags += flagged.tolist()
        return flags

    def explain(self, text: str | Mapping[str, Any]) -> dict[str, list[Word]]:
        """Return the words that drove each chosen label, or the closest if none is chosen."""
        [(documents, scores)] = self.scored(self._documents([text]))
        [prediction] = self.describe(documents, scores, self.model.rule, self.log_odds)
        return prediction["explanations"]

    def predict_proba(self, texts: Inputs) -> np.ndarray:
        """Return float32[texts, labels] from 0 to 1."""
        empty = np.empty((0, len(self.labels)), np.float32)
        blocks = (self.score_table(scores) for _, scores in self.scored(self._documents(texts)))
        return np.concatenate([empty, *blocks])

    def log_odds(self, texts: Iterable[str]) -> Scores:
        """Return the scores before their sigmoid."""
        labels = len(self.model.labels)
        chunks = in_chunks(as_documents(texts), labels)
        blocks = [self.model.log_odds([document.text for document in chunk]) for chunk in chunks]
        return Scores.joined(blocks or [Scores.dense(np.empty((0, labels)))])

    def score_table(self, scores: Scores) -> np.ndarray:
        """Return a model's scores as float32[texts, labels]. A parent has its best child's."""
        hierarchy = self.model.hierarchy
        return hierarchy.lift(scores.toarray()) if hierarchy else scores.toarray()

    def _with_parents(self, chosen: list[str]) -> list[str]:
        return self.model.hierarchy.complete_names(chosen) if self.model.hierarchy else chosen

    def _documents(self, texts: Inputs) -> Iterator[Document]:
        for chunk in chunked(as_documents(texts, self._text_columns, self.model.feature_columns)):
            self.model.check_cells(chunk)
            yield from chunk

    def scored(self, documents: Iterable[Document]) -> Iterator[tuple[list[Document], Scores]]:
        """Stream chunks of documents with their scores, in order and in bounded memory."""
        for chunk in in_chunks(documents, len(self.labels)):
            yield chunk, self.model.scores([document.text for document in chunk])

    def describe(
        self,
        documents: Sequence[Document],
        scores: Scores,
        rule: DecisionRule,
        explained_by: LogOdds | None = None,
    ) -> Iterator[Prediction]:
        """Stream the predictions for documents whose scores are known already.

        rule: chooses the labels. The flag for review is always that of the model's own rule.
        explained_by: scores a text's variants, if explanations are wanted
        """
        flags, hierarchy = self.model.rule.flagged(scores), self.model.hierarchy
        is_chosen = rule.marks(scores)
        lowest_chosen = scores.values.min(axis=1, keepdims=True, where=is_chosen, initial=np.inf)
        slots = scores.top((scores.values >= lowest_chosen).sum(axis=1).max(initial=_SCORES_SHOWN))
        values, is_chosen = (np.take_along_axis(a, slots, 1) for a in (scores.values, is_chosen))
        labels = np.take_along_axis(scores.all_labels, slots, 1)
        rows = zip(documents, self._names[labels].tolist(), is_chosen.tolist(), values, strict=True)
        for row, (document, names, marks, own) in enumerate(rows):
            shown = dict(zip(names[:_SCORES_SHOWN], own, strict=False))
            if any(marks[_SCORES_SHOWN:]):
                shown.update(compress(zip(names, own, strict=True), marks))
            chosen = [*compress(names, marks)]
            if hierarchy:
                chosen, shown = hierarchy.complete_names(chosen), hierarchy.lift_names(shown)
            prediction = Prediction(id=document.id, labels=chosen, scores=shown)
            if flags is not None:
                prediction["review"] = bool(flags[row])
            if explained_by:
                subjects = labels[row, is_chosen[row]].tolist() or [
                    _closest(scores[row : row + 1], rule)
                ]
                words = explain(document.text, subjects, explained_by)
                by_label = dict(zip(self._names[subjects], words, strict=True))
                if hierarchy and chosen:
                    by_label = hierarchy.pass_up(by_label)
                prediction["explanations"] = by_label
            yield prediction


def _closest(scores: Scores, rule: DecisionRule) -> int:
    """Return the label of one document that comes nearest to its threshold."""
    labels = scores.all_labels[0]
    return int(labels[np.argmax(scores.values[0] / rule.thresholds[labels].clip(1e-9))])
