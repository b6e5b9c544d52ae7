"""A trained model: members, their blend, and a rule from scores to labels."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from typing import Self, TypeVar

import numpy as np

from textclf.corpus.documents import Documents
from textclf.corpus.feature_columns import FeatureColumns
from textclf.members.base import Member, in_pieces, most_rows
from textclf.scoring.blend import Blend
from textclf.scoring.decision import DecisionRule
from textclf.scoring.hierarchy import Hierarchy
from textclf.scoring.scores import Scores
from textclf.scoring.thresholds import NEVER
from textclf.system.forks import no_fork
from textclf.system.pool import in_parallel
from textclf.text.known_words import KnownWords
from textclf.text.texts import PIECE_BYTES, Batch, Texts, rebatch

T = TypeVar("T")


@dataclass(frozen=True)
class Model:
    """Everything that a prediction depends on."""

    labels: list[str]  # that it has learnt, in the order of its scores
    members: dict[str, Member]
    blend: Blend
    rule: DecisionRule
    cores: int = 1  # to predict on
    words: KnownWords | None = None  # by which unfamiliar texts are told

    def scores(self, texts: Sequence[str]) -> Scores:
        """Return scores from 0 to 1: the blend of the members' logits."""
        return self.log_odds(texts).sigmoid()

    def log_odds(self, texts: Sequence[str]) -> Scores:
        """Return the scores before their sigmoid."""
        with no_fork():
            return Scores.concatenate(in_pieces(self._log_odds, Texts.of(texts), self.cores))

    def _log_odds(self, texts: Texts) -> Scores:
        return self.blend.log_odds({name: m.logits(texts) for name, m in self.members.items()})

    def pieces(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        """Cut or join batches, so that the scores of each take little memory."""
        return rebatch(batches, PIECE_BYTES, most_rows(len(self.answer_labels)))

    def map(self, work: Callable[["Model", Batch], T], pieces: Iterator[Batch]) -> Iterator[T]:
        """Yield `work(model, piece)`, for a piece on each core. A lone one is shared among them."""
        first = list(islice(pieces, 2))
        model = replace(self, cores=1) if len(first) > 1 else self
        return in_parallel(partial(work, model), chain(first, pieces), self.cores)

    def score_documents(self, documents: Documents) -> Scores:
        """Return the `scores` of documents, unless their cells cannot be read."""
        self.check_cells(documents)
        return self.scores(documents.texts)

    def prepare(self) -> None:
        """Do the members' slow set-up now, so that its errors come before any work."""
        with no_fork():
            for member in self.members.values():
                member.prepare()

    def with_members(self, others: Mapping[str, Member]) -> Self:
        """Return the model with some members replaced, under the same blend and thresholds."""
        return replace(self, members={n: others.get(n, own) for n, own in self.members.items()})

    def count_cut(self, texts: Texts) -> Counter[str]:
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

    def score_table(self, scores: Scores) -> np.ndarray:
        """Return float32[texts, answer labels]. A parent has its best child's score."""
        return self.hierarchy.lift(scores.toarray()) if self.hierarchy else scores.toarray()

    @property
    def feature_columns(self) -> list[str]:
        """The columns whose cells each text must carry."""
        return [column.name for column in self.table.columns] if self.table else []

    def check_cells(self, documents: Documents) -> None:
        """Refuse documents whose cells in the feature columns cannot be read."""
        if self.table:
            self.table.check(documents)

    @property
    def table(self) -> FeatureColumns | None:
        """How it reads the feature columns, if it has any."""
        return next((member.table for member in self.members.values() if member.table), None)

    @property
    def unreachable_labels(self) -> list[str]:
        """The labels that are never chosen, since they cannot reach the precision asked for."""
        return [self.labels[label] for label in np.flatnonzero(self.rule.thresholds == NEVER)]
