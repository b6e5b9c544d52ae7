"""The imitator: a linear model that learns a language model's labels, and no person's.

It has seen none of the documents that people labelled. So those show, label by label, how far it
can be trusted, and the blend drops it if it cannot be.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy.special import expit

from textclf.config import Keys
from textclf.errors import ConfigError, require
from textclf.members.base import CorpusSize, Fitted, Member, StoredMember, Trainer, Workplace, key
from textclf.members.linear.member import LinearMember
from textclf.scoring.scores import BLOCK_CELLS, Scores, label_matrix
from textclf.system.storage import read_arrays, write_arrays
from textclf.text.texts import Texts

if TYPE_CHECKING:
    from textclf.datasets.dataset import Dataset

_COST = 0.5
_MOST_FOR_CHARACTERS = 5_000_000  # bytes of text, beyond which runs add little and take long
# How far one label's slope and shift are expected to stray from those of all labels.
_SLOPE_SPREAD, _SHIFT_SPREAD, _ANY_SPREAD = 0.3, 0.8, 10.0
_STEPS, _LONGEST_STEP = 20, 1.0
_JUDGED_CELLS = 4 * BLOCK_CELLS


@dataclass(frozen=True)
class Imitator(Member):
    """A linear model, whose logits are scaled and shifted by the trust in each label."""

    title = "imitator of the language model"
    main_file = "trust.npz"

    linear: Member
    trust: np.ndarray  # float32[2, labels]: each label's slope, and its shift

    def logits(self, texts: Texts) -> Scores:
        """Return the log odds that a person would give each label."""
        return Scores.dense(self.linear.logits(texts).values * self.trust[0] + self.trust[1])

    def save(self, folder: Path) -> None:
        """Write the linear model's archive, and the trust beside it."""
        self.linear.save(folder)
        write_arrays(folder / self.main_file, {"trust": self.trust})

    @classmethod
    def load(cls, stored: StoredMember) -> Self:
        """Read both archives."""
        trust = read_arrays(stored.folder / cls.main_file)["trust"]
        if trust.shape != (2, len(stored.labels)):
            raise ValueError(f"{cls.main_file} is for other labels")
        return cls(LinearMember.load(stored), trust)


@dataclass(frozen=True)
class ImitatorTrainer(Trainer):
    """Fits the linear model once for all folds, and the trust on each fold's training part."""

    descriptions: str | None = key("labels.descriptions")

    def check(self, typed: Keys) -> None:
        """Refuse an install without Numba."""
        require("numba")

    def is_volunteer(self, size: CorpusSize, typed: Keys) -> bool:
        """Join any recipe whose corpus has a language model's labels."""
        return size.model_labelled > 0

    def fit(self, train: "Dataset", valid: "Dataset", place: Workplace) -> Fitted:
        """Learn the language model's labels, and weigh them by those of `train`."""
        linear = train.memoize((__name__, self.seed), lambda: self._imitate(train))
        judged = train.sample(_JUDGED_CELLS // len(train.labels) + 1)
        logits = Scores.concatenate(map(linear.logits, judged.pieces()))
        member = Imitator(linear, fit_trust(logits.values, judged.truth.toarray()))
        return Fitted(member, member.logits_of(valid, self.cores))

    def _imitate(self, dataset: "Dataset") -> Member:
        from textclf.members.descriptions import descriptions_of, label_texts
        from textclf.members.linear.fitting import fit
        from textclf.members.linear.vectors import Vectors, unlabelled_vectors

        if not (documents := dataset.model_labelled()):
            raise ConfigError(
                "The imitator needs documents that a language model has labelled, and this corpus "
                "has none. Take it out of model.members."
            )
        names = label_texts(dataset.labels, descriptions_of(dataset, self.descriptions))
        has_runs = len(documents.texts.data) <= _MOST_FOR_CHARACTERS
        features, matrix = unlabelled_vectors(documents.texts, names, has_runs)
        truth = label_matrix(documents.labels, dataset.labels)[0]
        return fit(Vectors(features, matrix, truth), _COST, self.seed, self.cores)


def fit_trust(logits: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Return `Imitator.trust`, from float[documents, labels] logits and 0/1 of the same shape.

    A label with few examples keeps about the slope and the shift of all labels together.
    """
    columns = logits.reshape(-1, 1), truth.reshape(-1, 1)
    shared = _regress(*columns, np.zeros((2, 1)), np.full(2, _ANY_SPREAD))
    trust = _regress(logits, truth, shared, np.array([_SLOPE_SPREAD, _SHIFT_SPREAD]))
    return np.stack([trust[0].clip(min=0), trust[1]]).astype(np.float32)


def _regress(x: np.ndarray, y: np.ndarray, prior: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Fit a logistic regression's slope and shift for each column, by Newton's method."""
    fit, penalty = prior + np.zeros((2, x.shape[1])), spread[:, None] ** -2.0
    for _ in range(_STEPS):
        scores = expit(x * fit[0] + fit[1])
        errors, weights = scores - y, scores * (1 - scores)
        gradient = np.stack([(errors * x).sum(axis=0), errors.sum(axis=0)]) + penalty * (
            fit - prior
        )
        a, d = np.stack([(weights * x * x).sum(axis=0), weights.sum(axis=0)]) + penalty
        b = (weights * x).sum(axis=0)
        step = np.stack([d * gradient[0] - b * gradient[1], a * gradient[1] - b * gradient[0]])
        step /= a * d - b * b
        fit -= step / np.maximum(abs(step).max(axis=0) / _LONGEST_STEP, 1)
    return fit


MEMBER, TRAINER = Imitator, ImitatorTrainer
