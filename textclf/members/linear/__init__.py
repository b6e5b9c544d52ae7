"""The linear member: TF-IDF of n-grams, and one support vector machine for each label."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from textclf.config import Keys
from textclf.errors import require
from textclf.members.base import Between, Fitted, SearchSpace, Trainer, Workplace, key
from textclf.members.linear.member import LinearMember

if TYPE_CHECKING:
    from textclf.datasets.dataset import Dataset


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
        from textclf.members.linear.fitting import fit

        member, cost = fit(self, train)
        characters = member.features.has_characters
        settled = {"train.linear_cost": cost, "train.linear_characters": characters}
        return Fitted(member, member.logits_of(valid), settled)

    def search_space(self) -> SearchSpace:
        """Vary the cost and the features."""
        return {
            "train.linear_cost": Between(0.03, 10.0, is_logarithmic=True),
            "train.linear_characters": (True, False),
        }


MEMBER, TRAINER = LinearMember, LinearTrainer
