"""The trained label tree with its second ranking, and their file."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from textclf.members.base import Member, StoredMember
from textclf.members.linear.archive import FILE, LOG_ODDS_OF_MARGIN, Baseline, read_archive
from textclf.members.linear.features import Features
from textclf.members.linear.tree.ranker import Evidence, Knowledge, Ranker
from textclf.members.linear.tree.search import Tree
from textclf.scoring.scores import FEW_LABELS, Scores
from textclf.system.storage import write_arrays
from textclf.text.texts import Texts
from textclf.text.words import split_words

_UNLIKELY = -15.0  # the log odds of a label that is no candidate, where scores are dense


@dataclass(frozen=True)
class TreeMember(Baseline):
    """Scores a text's candidates alone. Trained on few documents, it has no ranker."""

    features: Features
    tree: Tree
    knowledge: Knowledge
    ranker: Ranker | None

    def logits(self, texts: Texts) -> Scores:
        """Return the log odds of each text's best labels."""
        count = len(self.tree.labels)
        if self.ranker:
            labels, is_filled, inputs = self.evidence(texts)
            values = np.where(is_filled, self.ranker.log_odds(inputs), -np.inf)
        else:
            labels, margins, path = self.tree.candidates(self.features.of(texts))
            values = LOG_ODDS_OF_MARGIN * (margins + path / 2)
        best = Scores(values, labels, count).best(min(self.tree.kept, count))
        order = np.argsort(best.labels, axis=1)
        values, labels = (np.take_along_axis(a, order, 1) for a in (best.values, best.labels))
        scores = Scores(values.astype(np.float32), labels, count)
        return scores if count > FEW_LABELS else scores.of_labels(np.arange(count)[None], _UNLIKELY)

    def evidence(self, texts: Texts) -> Evidence:
        """Return what the ranker reads."""
        found = self.tree.candidates(self.features.of(texts))
        return self.knowledge.evidence(found, split_words(texts, rules=self.features.word_rules))

    def save(self, folder: Path) -> None:
        """Write everything as one archive."""
        arrays = self.features.to_stored() | self.tree.to_stored() | self.knowledge.to_stored()
        write_arrays(folder / FILE, arrays | (self.ranker.to_stored() if self.ranker else {}))

    @classmethod
    def load(cls, stored: StoredMember) -> Member:
        """Read the archive."""
        return cls.from_stored(read_archive(stored))

    @classmethod
    def from_stored(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """Read the arrays that `save` wrote."""
        features = Features.from_stored(arrays)
        tree = Tree.from_stored(arrays, features.width)
        return cls(features, tree, Knowledge.from_stored(arrays), Ranker.from_stored(arrays))
