"""Raw text in, scores and labels out."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, TypeVar

import numpy as np

from textclf.corpus.documents import Documents
from textclf.errors import ConfigError
from textclf.model.answers import Answers, Explanations
from textclf.model.inputs import Inputs, as_documents
from textclf.model.model import Model

T = TypeVar("T")


class Classifier:
    """A model that is ready to label texts. `textclf.load` returns one."""

    def __init__(self, model: Model, text_columns: Sequence[str] = ()) -> None:
        model.prepare()
        self._text_columns = text_columns  # of a data frame, as the training file had them
        self.model = model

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
        return [*chain(*self._map(lambda own: own.chosen.names(self.labels), texts, top_k))]

    def needs_review(self, texts: Inputs) -> list[bool]:
        """Tell for each text whether it is among the least sure, which a person should check."""
        flags: list[bool] = []
        for flagged in self._map(lambda own: own.review, texts):
            if flagged is None:
                raise ConfigError("This model flags nothing. Load it with a share: review=0.1.")
            flags += flagged.tolist()
        return flags

    def is_unfamiliar(self, texts: Inputs) -> list[bool]:
        """Tell for each text whether it is so unlike the training texts that no label may fit."""
        return [*chain(*self._map(lambda own: own.unfamiliar.tolist(), texts))]

    def explain(self, text: str | Mapping[str, Any]) -> Explanations:
        """Return the words that drove each chosen label, or the closest if none is chosen."""
        [[explanations]] = self._map(lambda own: own.explanations, [text])
        return explanations

    def predict_proba(self, texts: Inputs) -> np.ndarray:
        """Return float32[texts, labels] from 0 to 1."""
        blocks = self._map(lambda own: self.model.score_table(own.scores), texts)
        return np.concatenate([np.empty((0, len(self.labels)), np.float32), *blocks])

    def _map(
        self, pick: Callable[[Answers], T], texts: Inputs, top_k: int | None = None
    ) -> Iterator[T]:
        """Stream what a function makes of the answers for some texts at a time."""
        rule = self.model.rule.for_request(top_k)

        def answer(model: Model, documents: Documents) -> T:
            return pick(
                Answers(model, documents, model.score_documents(documents), rule, model.log_odds)
            )

        batches = as_documents(texts, self._text_columns, self.model.feature_columns)
        return self.model.map(answer, self.model.pieces(batches))
