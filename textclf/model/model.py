"""A trained model: members, their blend, and a rule from scores to labels."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from textclf.corpus.document import Document
from textclf.members.base import Member, in_pieces
from textclf.scoring.blend import Blend
from textclf.scoring.decision import DecisionRule
from textclf.scoring.hierarchy import Hierarchy
from textclf.scoring.scores import Scores
from textclf.scoring.thresholds import NEVER
from textclf.system.forks import no_fork
from textclf.text.feature_columns import FeatureColumns


@dataclass(frozen=True)
class Model:
    """Everything that a prediction depends on."""

    labels: list[str]  # that it has learnt, in the order of its scores
    members: dict[str, Member]
    blend: Blend
    rule: DecisionRule
    cores: int = 1  # to predict on

    def scores(self, texts: Sequence[str]) -> Scores:
        """Return scores from 0 to 1: the blend of the members' logits."""
        return self.log_odds(texts).sigmoid()

    def log_odds(self, texts: Sequence[str]) -> Scores:
        """Return the scores before their sigmoid."""
        with no_fork():
            return Scores.joined(in_pieces(self._log_odds, texts, self.cores))

    def _log_odds(self, texts: Sequence[str]) -> Scores:
        return self.blend.log_odds({name: m.logits(texts) for name, m in self.members.items()})

    def prepare(self) -> None:
        """Do the members' slow set-up now, so that its errors come before any work."""
        with no_fork():
            for member in self.members.values():
                member.prepare()

    def with_members(self, others: Mapping[str, Member]) -> Self:
        """Return the model with some members replaced, under the same blend and thresholds."""
        return replace(self, members={n: others.get(n, own) for n, own in self.members.items()})

    def count_cut(self, texts: Sequence[str]) -> Counter[str]:
        """Count the texts that each member does not read whole."""
        return Counter({name: member.count_cut(texts) for name, member in self.members.items()})

    def cut_notes(self, cut: Counter[str], texts: int) -> list[str]:
        """Say what `count_cut` came to over a number of texts, if any was cut."""
        return [
            f"{cut[name]:,} of {texts:,} texts were cut to {member.max_tokens:,} tokens for the "
            f"{member.title}."
            for name, member in self.members.items()
            if cut[name]
        ]

    @property
    def hierarchy(self) -> Hierarchy | None:
        """The parents that its answers get."""
        return self.rule.structure.hierarchy

    @property
    def answer_labels(self) -> list[str]:
        """The labels that an answer may have: those that it has learnt, and their parents."""
        return self.hierarchy.labels if self.hierarchy else self.labels

    @property
    def feature_columns(self) -> list[str]:
        """The columns whose cells each text must carry."""
        return [column.name for column in self._table.columns] if self._table else []

    def check_cells(self, documents: Iterable[Document]) -> None:
        """Refuse documents whose cells in the feature columns cannot be read."""
        if self._table:
            self._table.check(documents)

    @property
    def _table(self) -> FeatureColumns | None:
        return next((member.table for member in self.members.values() if member.table), None)

    @property
    def unreachable_labels(self) -> list[str]:
        """The labels that are never chosen, since they cannot reach the precision asked for."""
        return [self.labels[label] for label in np.flatnonzero(self.rule.thresholds == NEVER)]
