"""Fit blends of any of the members to their logits on held-out documents."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.special import expit

from textclf.scoring.blend import (
    FEATURES,
    Blend,
    ForRareLabels,
    features,
    likely_slopes,
    side_by_side,
)
from textclf.scoring.regression import Cells, Fit, Floors, regress
from textclf.scoring.scores import Scores

_MOST_CELLS = 600_000  # (document, label) pairs that a blend is fitted on
_MOST_BOOST = 10  # times its score, as a cell's chance of being drawn
_HALF_TRUST_SUPPORT = 30  # training examples at which a label's two sets of weights count equally
# Of the log odds against the members' logits. Where some given labels are wrong, the likeliest fit
# is flat or even falls among sure labels, and would rank and explain them by chance.
_LEAST_SLOPE = 0.2
_SLICES, _SLICES_OF_MANY, _MANY_DOCUMENTS = 5, 2, 5000


class Blender:
    """Holds a sample of the members' logits, and the regressions that were fitted to it.

    A blend can also be fitted without one slice of the documents, to be judged on that slice.

    truth: 0/1 [documents, labels]
    support: each label's training count; None to only scale and shift, which keeps the order
    data_hungry: the members that are poor at a label with few examples
    sums_to_one: each document has exactly one label
    """

    def __init__(
        self,
        logits: Mapping[str, Scores],
        truth: sparse.csr_array,
        support: np.ndarray | None,
        data_hungry: Collection[str] = (),
        sums_to_one: bool = False,
    ) -> None:
        self._sums_to_one = sums_to_one
        documents, self._labels = truth.shape
        self.slices = min(_SLICES if documents < _MANY_DOCUMENTS else _SLICES_OF_MANY, documents)
        self.slice_of = np.arange(documents) % self.slices
        self._members, self._support, self._data_hungry = list(logits), support, data_hungry
        logs = np.log1p(np.zeros(self._labels) if support is None else support)
        self._commonness = (logs - logs.mean()).astype(np.float32)
        self._cells = _sample(logits, truth, self._commonness)
        self._has_both_outcomes = 0 < truth.nnz < documents * self._labels
        self._fits: dict[tuple[tuple[str, ...], int | None], Fit] = {}

    def blend(self, members: Sequence[str], without_slice: int | None = None) -> Blend:
        """Return the blend of these members that makes the truth likeliest.

        Rare labels hardly count in that likelihood. So the rarer a label is, the more of its score
        comes from a blend that leaves the data-hungry members out. Where that blend's own threshold
        would be lower, the label's bias makes up for it, so that it is chosen no less often.
        """
        whole = self._regressed(members, without_slice)
        frugal = [name for name in members if name not in self._data_hungry]
        if self._support is None or len(frugal) in (0, len(members)):
            return whole
        share = 1 / (1 + (self._support / _HALF_TRUST_SUPPORT) ** 2)
        rare = self._regressed(frugal, without_slice)
        bias = (1 - share) * whole.bias + share * rare.bias
        mixed = replace(whole, bias=bias, rare=ForRareLabels(rare.weights, share.tolist()))
        cells = self._cells_without(without_slice)
        ours, theirs = (cells.best_threshold(self._log_odds(b, cells)) for b in (mixed, rare))
        return replace(mixed, bias=(bias + share * max(ours - theirs, 0)).astype(np.float32))

    def losses(self, members: Sequence[str]) -> np.ndarray:
        """Return float[documents]: each one's loss under a blend that was not fitted to it.

        They add up to the loss in nats for each true label.
        """
        losses = np.zeros(len(self.slice_of))
        for number in range(self.slices):
            cells = self._cells.where(self.slice_of[self._cells.rows] == number)
            by_cell = cells.losses(self._log_odds(self.blend(members, number), cells))
            losses += np.bincount(cells.rows, by_cell, len(losses))
        return losses / max(self._cells.counts @ self._cells.is_true, 1)

    def _log_odds(self, blend: Blend, cells: Cells) -> np.ndarray:
        weights = np.concatenate(list(blend.weights_by_label.values())).T[cells.labels]
        inputs = cells.inputs[:, self._columns(list(blend.weights))]
        return np.einsum("ij,ij->i", inputs, weights) + blend.bias[cells.labels]

    def _cells_without(self, number: int | None) -> Cells:
        if number is None:
            return self._cells
        return self._cells.where(self.slice_of[self._cells.rows] != number)

    def _regressed(self, members: Sequence[str], without_slice: int | None) -> Blend:
        fit = self._fit(tuple(members), without_slice)
        weights = np.zeros((len(members), FEATURES))
        weights[:, : self._features] = fit.weights.reshape(len(members), -1)
        by_member = dict(zip(members, weights.tolist(), strict=True))
        return Blend(
            by_member, fit.bias.astype(np.float32), self._commonness, sums_to_one=self._sums_to_one
        )

    def _fit(self, members: tuple[str, ...], without_slice: int | None) -> Fit:
        even = np.tile(np.eye(self._features)[0] / len(members), len(members))
        prior = Fit(np.append(even, 0), np.zeros(self._labels))
        if self._has_both_outcomes and (members, without_slice) not in self._fits:
            columns = self._columns(members).reshape(-1, FEATURES)[:, : self._features].ravel()
            cells = self._cells_without(without_slice)
            cells = cells._replace(inputs=cells.inputs[:, columns])
            start = prior if without_slice is None else self._fit(members, None)
            by_label = self._support is not None
            slopes = likely_slopes(self._commonness)[:, : self._features]
            floors = Floors(np.kron(np.eye(len(members)), slopes), _LEAST_SLOPE / len(members))
            self._fits[members, without_slice] = regress(cells, prior, start, floors, by_label)
        return self._fits.get((members, without_slice), prior)

    @property
    def _features(self) -> int:
        """How many of each member's features get a weight."""
        return 1 if self._support is None else FEATURES

    def _columns(self, members: Sequence[str]) -> np.ndarray:
        """Return where these members' features are among the cells' inputs."""
        places = np.array([self._members.index(name) for name in members])
        return (FEATURES * places[:, None] + np.arange(FEATURES)).ravel()


def _sample(
    members: Mapping[str, Scores], truth: sparse.csr_array, commonness: np.ndarray
) -> Cells:
    """Draw cells, the plainly false seldom, with the counts that they stand for."""

    def highest(logits: Mapping[str, np.ndarray]) -> np.ndarray:
        return expit(np.maximum.reduce(list(logits.values())))

    rng = np.random.default_rng(0)
    least_chance = min(_MOST_CELLS / 8 / (truth.shape[0] * truth.shape[1]), 1)
    mass = truth.nnz + sum(float(highest(logits).sum()) for _, logits in side_by_side(members))
    boost = min(_MOST_CELLS / 2 / max(mass, 1), _MOST_BOOST)
    blocks = []
    for rows, logits in side_by_side(members):
        is_true = truth[rows].astype(bool).toarray()
        chance = np.clip(np.maximum(highest(logits), is_true) * boost, least_chance, 1)
        drawn = np.nonzero(rng.random(is_true.shape, np.float32) < chance)
        inputs = [
            np.broadcast_to(feature, is_true.shape)[drawn]
            for member_logits in logits.values()
            for feature in features(member_logits, commonness)
        ]
        places = rows.start + drawn[0], drawn[1]
        blocks.append(Cells(np.stack(inputs, axis=1), *places, is_true[drawn], 1 / chance[drawn]))
    return Cells(*map(np.concatenate, zip(*blocks, strict=True)))
