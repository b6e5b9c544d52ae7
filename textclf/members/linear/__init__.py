"""The linear member: TF-IDF of n-grams, and one support vector machine for each label."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from textclf.config import Keys
from textclf.errors import require
from textclf.members.base import Between, Fitted, SearchSpace, Trainer, Workplace, key
from textclf.members.linear.member import LinearMember
from textclf.scoring.scores import Scores
from textclf.system.machine import usable_memory
from textclf.system.threads import in_parallel

if TYPE_CHECKING:
    from textclf.datasets.dataset import Dataset


_MOST_THREADS = 16
_OWN_BYTES, _THREAD_BYTES = 1_200_000_000, 200_000_000  # at the bounds of `vectors`


@dataclass(frozen=True)
class LinearTrainer(Trainer):
    """Fits the support vector machines on whole texts."""

    is_quick = True
    marker_file = "baseline.json"

    cost: float | None = key("train.linear_cost")
    characters: bool = key("train.linear_characters")

    def check(self, typed: Keys) -> None:
        """Refuse an install without Numba."""
        require("numba")

    def fit(self, train: "Dataset", valid: "Dataset", place: Workplace) -> Fitted:
        """Fit every label, on as many cores as the user allows."""
        from textclf.members.linear.fitting import choose_cost, fit
        from textclf.members.linear.vectors import training_vectors, vectors_of

        with_memory = max((usable_memory() - _OWN_BYTES) // _THREAD_BYTES, 1)
        threads = min(self.cores, with_memory, _MOST_THREADS)
        vectors = training_vectors(train, self.characters, self.seed, threads)
        cost = self.cost or choose_cost(vectors, self.seed, threads)
        member = fit(vectors, cost, self.seed, threads)
        del vectors
        blocks = vectors_of(valid, member.features, threads)
        logits = Scores.joined(
            own.compact() for own in in_parallel(member.logits_for, blocks, threads)
        )
        characters = member.features.has_characters
        settled = {"train.linear_cost": cost, "train.linear_characters": characters}
        return Fitted(member, logits, settled)

    def search_space(self) -> SearchSpace:
        """Vary the cost and the features."""
        return {
            "train.linear_cost": Between(0.03, 10.0, is_logarithmic=True),
            "train.linear_characters": (True, False),
        }


MEMBER, TRAINER = LinearMember, LinearTrainer
