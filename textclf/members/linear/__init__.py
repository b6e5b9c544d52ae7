"""The linear member: TF-IDF of n-grams, and one support vector machine for each label."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from textclf.config import Keys
from textclf.errors import require
from textclf.members.base import (
    Between,
    Fitted,
    Guess,
    Lessons,
    Member,
    SearchSpace,
    StudentTrainer,
    Workplace,
    key,
)
from textclf.members.linear.member import LinearMember
from textclf.native import obstacle
from textclf.scoring.scores import LONG_TAIL, Scores
from textclf.system.machine import usable_memory
from textclf.system.pool import in_parallel
from textclf.text.texts import Texts

if TYPE_CHECKING:
    from textclf.datasets.dataset import Dataset
    from textclf.members.linear.vectors import Material


_TREE_COST = 1.0
_MOST_FOR_CHARACTERS = 5_000_000  # of lessons, beyond which runs add little and take long
_MOST_THREADS = 16
_OWN_BYTES, _THREAD_BYTES = 1_200_000_000, 200_000_000  # at the bounds of `vectors`


@dataclass(frozen=True)
class LinearTrainer(StudentTrainer):
    """Fits the support vector machines on whole texts."""

    is_quick = reads_columns = True
    marker_file = "baseline.json"

    cost: float | None = key("train.linear_cost")
    characters: bool = key("train.linear_characters")
    tree: bool | None = key("train.linear_tree")
    descriptions: str | None = key("labels.descriptions")

    def check(self, typed: Keys) -> None:
        """Refuse what cannot work. On a first run, compile while the corpus is being sharded."""
        from textclf.members.descriptions import check_descriptions

        require("numba")
        check_descriptions(self.descriptions)
        from textclf.native.cache import compile_in_background, is_cached

        if not (obstacle() or is_cached(f"{__name__}.native", "descend")):
            compile_in_background(__name__)

    def fit(self, train: "Dataset", valid: "Dataset", place: Workplace) -> Fitted:
        """Fit every label, on as many cores as the user allows."""
        return self._fit(train, valid, self._material(train))

    def fit_taught(self, train: "Dataset", valid: "Dataset", lessons: Lessons) -> Fitted:
        """Fit every label on the documents and the lessons together."""
        are_few = sum(map(len, chain(*lessons.pieces))) <= _MOST_FOR_CHARACTERS
        trainer = replace(self, characters=self.characters and are_few)
        return trainer._fit(train, valid, self._material(train, lessons))

    def refit(self, first: Member, train: "Dataset", valid: "Dataset", place: Workplace) -> Member:
        """Fit again. A tree of labels keeps its clusters."""
        from textclf.members.linear.tree.fitting import refit
        from textclf.members.linear.tree.member import TreeMember

        if not isinstance(first, TreeMember):
            return super().refit(first, train, valid, place)
        cost = self.cost or _TREE_COST
        return refit(first, train, self._material(train), cost, self.seed, self._threads)

    @property
    def _threads(self) -> int:
        with_memory = max((usable_memory() - _OWN_BYTES) // _THREAD_BYTES, 1)
        return min(self.cores, with_memory, _MOST_THREADS)

    def _material(self, train: "Dataset", lessons: Lessons | None = None) -> "Material":
        from textclf.members.descriptions import descriptions_of
        from textclf.members.linear.vectors import Material

        return Material(descriptions_of(train, self.descriptions), lessons)

    def _fit(self, train: "Dataset", valid: "Dataset", material: "Material") -> Fitted:
        from textclf.members.linear.fitting import choose_cost, fit
        from textclf.members.linear.vectors import training_vectors, vectors_of

        if len(train.labels) > LONG_TAIL if self.tree is None else self.tree:
            return self._fit_tree(train, valid, material)
        threads = self._threads
        vectors = training_vectors(train, self.characters, self.seed, threads, material)
        cost = self.cost or choose_cost(vectors, self.seed, threads)
        member = fit(vectors, cost, self.seed, threads)
        del vectors
        blocks = vectors_of(valid, member.features, threads)
        logits = Scores.concatenate(
            own.compact(valid.kept_labels)
            for own in in_parallel(member.logits_for, blocks, threads)
        )
        characters = member.features.has_characters
        settled = {"train.linear_cost": cost, "train.linear_characters": characters}
        return Fitted(member, logits, settled)

    def _fit_tree(self, train: "Dataset", valid: "Dataset", material: "Material") -> Fitted:
        from textclf.members.linear.tree.fitting import fit

        cost, threads = self.cost or _TREE_COST, self._threads
        member = fit(train, material, cost, self.characters, self.seed, threads)
        settled = {"train.linear_characters": member.features.has_characters}
        return Fitted(member, member.logits_of(valid, threads), settled)

    def guess(self, described: Sequence[str], texts: Texts, so_far: np.ndarray) -> Guess:
        """Learn the labels that shared runs of characters and the earlier members point to."""
        from textclf.members.linear.fitting import guess

        return guess(described, texts, so_far, self.characters, self.seed, self.cores)

    def search_space(self) -> SearchSpace:
        """Vary the cost and the features."""
        return {
            "train.linear_cost": Between(0.03, 10.0, is_logarithmic=True),
            "train.linear_characters": (True, False),
        }


MEMBER, TRAINER = LinearMember, LinearTrainer
