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
    align_logits,
    features,
    likely_slopes,
)
from textclf.scoring.regression import Cells, Fit, Floors, regress
from textclf.scoring.scores import KEPT_LABELS, Scores

_MOST_CELLS = 600_000  # (document, label) pairs that a blend is fitted on
_MOST_BOOST = 10  # times its score, as a cell's chance of being drawn
# Training examples at which a label's two sets of weights count equally, in the order to try.
HALF_TRUSTS = (30, 100, 300, 1000, 2000, 4000, 8000)
# Of the log odds against the members' logits. Where some given labels are wrong, the likeliest fit
# is flat or even falls among sure labels, and would rank and explain them by chance.
_LEAST_SLOPE = 0.2
# In log odds. The margin grows where the labels without examples are many for the documents.
_DESCRIBED_MARGIN, _DESCRIBED_CAUTION, _MOST_LIFT = 0.25, 5, 10
_SLICES, _SLICES_OF_MANY, _MANY_DOCUMENTS = 5, 2, 5000


class Blender:
    """Holds a sample of the members' logits, and the regressions that were fitted to it.

    A blend can also be fitted without one slice of the documents, to be judged on that slice.

    truth: 0/1 [documents, labels]
    support: each label's training count
    data_hungry: the members that are poor at a label with few examples
    sums_to_one: each document has exactly one label
    described: the labels that have a description and no example anywhere
    kept_labels: as `Blend` has it
    """

    def __init__(
        self,
        logits: Mapping[str, Scores],
        truth: sparse.csr_array,
        support: np.ndarray,
        data_hungry: Collection[str] = (),
        sums_to_one: bool = False,
        described: Sequence[int] = (),
        kept_labels: int = KEPT_LABELS,
    ) -> None:
        self._sums_to_one, self._kept_labels = sums_to_one, kept_labels
        documents, self._labels = truth.shape
        self.slices = min(_SLICES if documents < _MANY_DOCUMENTS else _SLICES_OF_MANY, documents)
        self.slice_of = np.arange(documents) % self.slices
        self._members, self._support, self._data_hungry = list(logits), support, data_hungry
        logs = np.log1p(support)
        self._commonness = (logs - logs.mean()).astype(np.float32)
        self._cells = _sample(align_logits(logits, kept_labels), truth, self._commonness)
        # Where only the best labels are kept, a label tree ranks such labels by their names.
        self._described = list(described) if next(iter(logits.values())).is_dense else []
        if self._described:
            self._logits = logits
            self._cells = self._cells.where(~np.isin(self._cells.labels, self._described))
        self._has_both_outcomes = 0 < truth.nnz < documents * self._labels
        self._fits: dict[tuple[tuple[str, ...], int | None], Fit] = {}

    def blend(
        self,
        members: Sequence[str],
        without_slice: int | None = None,
        half_trust: int = HALF_TRUSTS[0],
    ) -> Blend:
        """Return the blend of these members that makes the truth likeliest.

        That would never choose a label without examples. So one that has a description is chosen
        for a text that fits it clearly better than any of these documents does.
        """
        blend = self._likeliest(members, without_slice, half_trust)
        if not (described := self._described):
            return blend
        cells, bias = self._cells_without(without_slice), blend.bias.copy()
        log_odds = replace(blend, sums_to_one=False).log_odds(self._logits).values
        margin = _DESCRIBED_MARGIN + np.log1p(_DESCRIBED_CAUTION * len(described) / len(log_odds))
        threshold = cells.best_threshold(self._log_odds(blend, cells))
        bias[described] += (threshold - margin - log_odds[:, described].max(axis=0)).clip(
            0, _MOST_LIFT
        )
        return replace(blend, bias=bias)

    def _likeliest(
        self, members: Sequence[str], without_slice: int | None, half_trust: int
    ) -> Blend:
        """Fit the weights and the biases.

        Rare labels hardly count in that likelihood. So the rarer a label is, the more of its score
        comes from a blend that leaves the data-hungry members out. Where that blend's own threshold
        would be lower, the label's bias makes up for it, so that it is chosen no less often.
        """
        whole = self._regressed(members, without_slice)
        frugal = self.frugal(members)
        if len(frugal) in (0, len(members)):
            return whole
        share = 1 / (1 + (self._support / half_trust) ** 2)
        rare = self._regressed(frugal, without_slice)
        bias = (1 - share) * whole.bias + share * rare.bias
        mixed = replace(whole, bias=bias, rare=ForRareLabels(rare.weights, share.tolist()))
        cells = self._cells_without(without_slice)
        ours, theirs = (cells.best_threshold(self._log_odds(b, cells)) for b in (mixed, rare))
        return replace(mixed, bias=(bias + share * max(ours - theirs, 0)).astype(np.float32))

    def frugal(self, members: Sequence[str]) -> list[str]:
        """Return those of the members that can learn a label from a few examples."""
        return [name for name in members if name not in self._data_hungry]

    def losses(self, members: Sequence[str]) -> np.ndarray:
        """Return float[documents]: each one's loss under a blend that was not fitted to it.

        They add up to the loss in nats for each true label.
        """
        losses = np.zeros(len(self.slice_of))
        for number in range(self.slices):
            cells = self._cells.where(self.slice_of[self._cells.rows] == number)
            by_cell = cells.losses(
                self._log_odds(self._likeliest(members, number, HALF_TRUSTS[0]), cells)
            )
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
        weights = fit.weights.reshape(len(members), FEATURES)
        by_member = dict(zip(members, weights.tolist(), strict=True))
        bias = fit.bias.astype(np.float32)
        return Blend(by_member, bias, self._commonness, None, self._sums_to_one, self._kept_labels)

    def _fit(self, members: tuple[str, ...], without_slice: int | None) -> Fit:
        even = np.tile(np.eye(FEATURES)[0] / len(members), len(members))
        prior = Fit(np.append(even, 0), np.zeros(self._labels))
        if self._has_both_outcomes and (members, without_slice) not in self._fits:
            cells = self._cells_without(without_slice)
            cells = cells._replace(inputs=cells.inputs[:, self._columns(members)])
            start = prior if without_slice is None else self._fit(members, None)
            slopes = likely_slopes(self._commonness)
            floors = Floors(np.kron(np.eye(len(members)), slopes), _LEAST_SLOPE / len(members))
            self._fits[members, without_slice] = regress(cells, prior, start, floors)
        return self._fits.get((members, without_slice), prior)

    def _columns(self, members: Sequence[str]) -> np.ndarray:
        """Return where these members' features are among the cells' inputs."""
        places = np.array([self._members.index(name) for name in members])
        return (FEATURES * places[:, None] + np.arange(FEATURES)).ravel()


def _sample(
    members: Mapping[str, Scores], truth: sparse.csr_array, commonness: np.ndarray
) -> Cells:
    """Draw cells, the plainly false seldom, with the counts that they stand for."""

    first = next(iter(members.values()))
    highest = expit(np.maximum.reduce([logits.values for logits in members.values()]))
    is_true, rng = first.marks(truth), np.random.default_rng(0)
    least_chance = min(_MOST_CELLS / 8 / highest.size, 1)
    boost = min(_MOST_CELLS / 2 / max(truth.nnz + float(highest.sum()), 1), _MOST_BOOST)
    blocks = []
    for rows in first.blocks():
        chance = np.clip(np.maximum(highest[rows], is_true[rows]) * boost, least_chance, 1)
        drawn, block = np.nonzero(rng.random(chance.shape, np.float32) < chance), first[rows]
        inputs = [
            np.broadcast_to(feature, chance.shape)[drawn]
            for logits in members.values()
            for feature in features(logits.values[rows], commonness[block.labels])
        ]
        places = rows.start + drawn[0], block.all_labels[drawn]
        counts = 1 / chance[drawn]
        blocks.append(Cells(np.stack(inputs, axis=1), *places, is_true[rows][drawn], counts))
    return Cells(*map(np.concatenate, zip(*blocks, strict=True)))
