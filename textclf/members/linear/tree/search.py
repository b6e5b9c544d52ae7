"""A label tree, and the beam search that finds a text's likeliest labels in it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from textclf import native
from textclf.members.linear.native import index_children, score_children
from textclf.members.linear.rounding import Weights
from textclf.native.arrays import Matrix
from textclf.scoring.scores import KEPT_LABELS

# The beam is the nodes whose children are scored. It is wide for a text with many labels.
_NARROWEST_BEAM, _WIDEST_BEAM, _LEAST_LOG_CHANCE = 10, 48, -2.8


_FEWEST_INDEXED = 32  # weights of a feature


class Level(NamedTuple):
    """The machines of the nodes at one depth."""

    weights: Weights  # [features, nodes]
    bias: np.ndarray  # float32[nodes]


class Candidates(NamedTuple):
    """Some nodes of one level for each text. All are [texts, slots]."""

    nodes: np.ndarray  # int32; on the last level, labels
    margins: np.ndarray  # of their own machines
    path: np.ndarray  # the sum of their ancestors' log chances

    @property
    def chances(self) -> np.ndarray:
        """The log of the chance that each is right, for which the squared hinge loss stands."""
        return self.path - np.maximum(1 - self.margins, 0) ** 2

    def at(self, slots: np.ndarray) -> "Candidates":
        """Return those in some int[texts, count] slots."""
        return Candidates(*(np.take_along_axis(field, slots, 1) for field in self))


def _beam(found: Candidates, count: int, kept: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each text's likeliest of a level's `count` nodes, in rising order, and their chances.

    A slot that a text does not need holds `count`, which has no children.
    """
    narrowest, widest = (-(-beam * kept // KEPT_LABELS) for beam in (_NARROWEST_BEAM, _WIDEST_BEAM))
    best = found.at(np.argsort(-found.chances, axis=1, kind="stable")[:, :widest])
    is_wanted = (best.chances > _LEAST_LOG_CHANCE) | (np.arange(best.nodes.shape[1]) < narrowest)
    nodes = np.where(is_wanted, best.nodes.clip(max=count), count)
    order = np.argsort(nodes, axis=1)[:, : is_wanted.sum(axis=1).max(initial=narrowest)]
    return np.take_along_axis(nodes, order, 1), np.take_along_axis(best.chances, order, 1)


@dataclass(frozen=True)
class Tree:
    """One machine for each node. Node n has the next level's nodes from n * fan_out on."""

    levels: list[Level]  # from the root's children down to the labels
    fan_out: int
    labels: np.ndarray  # int32: the label of each node of the last level
    kept: int = KEPT_LABELS  # candidates for each text. The beam widens in step with these.

    def candidates(self, vectors: sparse.csr_array) -> Candidates:
        """Return the likeliest labels of float32[texts, features], in rising order."""
        parents = np.zeros((vectors.shape[0], 1), np.int32)
        found = self._children(vectors, 0, parents, np.zeros(parents.shape, np.float32))
        for level in range(1, len(self.levels)):
            beam = _beam(found, len(self.levels[level - 1].bias), self.kept)
            found = self._children(vectors, level, *beam)
        count = min(self.kept, len(self.labels))
        found = found.at(np.argpartition(-found.chances, count - 1, axis=1)[:, :count])
        found = found._replace(nodes=self.labels[found.nodes])
        return found.at(np.argsort(found.nodes, axis=1))

    def _children(
        self, vectors: sparse.csr_array, level: int, parents: np.ndarray, path: np.ndarray
    ) -> Candidates:
        """Score the children of int32[texts, beam] parents, which have the chances in `path`."""
        bias = self.levels[level].bias
        width = self.fan_out if level else len(bias)
        nodes = parents[..., None] * width + np.arange(width, dtype=np.int32)
        nodes = nodes.reshape(len(parents), parents.shape[1] * width)
        margins = self._products(vectors, level, parents, nodes) + bias.take(nodes, mode="clip")
        margins[nodes >= len(bias)] = -np.inf
        return Candidates(nodes, margins, path.repeat(width, axis=1))

    def _products(
        self, vectors: sparse.csr_array, level: int, parents: np.ndarray, nodes: np.ndarray
    ) -> np.ndarray:
        (weights, bias), products = self.levels[level], np.zeros(nodes.shape, np.float32)
        if not native.obstacle():
            score_children(Matrix.of(vectors), weights, *self._indexes[level], parents, products)
            return products
        for row, own in enumerate(nodes):
            products[row] = weights.product(vectors[[row]], len(bias)).take(own, mode="clip")
        return products

    @cached_property
    def _indexes(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each level, where a common feature's weights for each parent's children start.

        A feature has a row there if that is no longer than its own, and the others are searched.
        """
        indexes, parents = [], 1
        for level, (weights, bias) in enumerate(self.levels):
            is_long = np.diff(weights.starts) >= max(parents, _FEWEST_INDEXED)
            index = np.empty((is_long.sum(), parents + 1), np.int32)
            index_children(
                weights, np.flatnonzero(is_long), self.fan_out if level else len(bias), index
            )
            indexes.append((index, np.where(is_long, np.cumsum(is_long) - 1, -1).astype(np.int32)))
            parents = len(bias)
        return indexes

    def to_stored(self) -> dict[str, np.ndarray]:
        """Return the fields as arrays."""
        arrays = {"fan_out": np.array(self.fan_out), "tree_labels": self.labels}
        arrays["kept"] = np.array(self.kept)
        for number, (weights, bias) in enumerate(self.levels):
            own = weights.to_stored() | {"bias": bias}
            arrays |= {f"level{number}/{name}": array for name, array in own.items()}
        return arrays

    @classmethod
    def from_stored(cls, arrays: Mapping[str, np.ndarray], features: int) -> Self:
        """Read what `to_stored` returned."""
        levels: list[Level] = []
        while f"{(prefix := f'level{len(levels)}/')}bias" in arrays:
            own = {n.removeprefix(prefix): a for n, a in arrays.items() if n.startswith(prefix)}
            levels.append(
                Level(Weights.from_stored(own, (features, len(own["bias"]))), own["bias"])
            )
        kept = int(arrays.get("kept", KEPT_LABELS))
        return cls(levels, int(arrays["fan_out"]), arrays["tree_labels"], kept)
