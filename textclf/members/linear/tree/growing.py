"""Grow a label tree: cluster the labels, and fit each node's children on its own documents."""

import math
from collections.abc import Iterable
from functools import partial

import numpy as np
from scipy import sparse

from textclf.members.linear.clustering import similar_order
from textclf.members.linear.rounding import Weights
from textclf.members.linear.svm import Examples, Fit, fit_block
from textclf.members.linear.tree.search import Level, Tree
from textclf.members.linear.vectors import Vectors
from textclf.native.arrays import Matrix
from textclf.native.target import LANES
from textclf.system import log
from textclf.system.machine import release_memory
from textclf.system.pool import in_parallel

_FAN_OUT, _MOST_AT_THE_TOP = 64, 160
_LANES_ANYWHERE = 16  # so that the tree has one shape on every CPU
_SMALLEST_WEIGHT = 0.09
_LEAST_TRUE = 0.5


def grow(
    vectors: Vectors, cost: float, seed: int, threads: int, order: np.ndarray | None = None
) -> Tree:
    """Fit all levels. A document takes part only in the nodes that lead to one of its labels.

    order: the `labels` of a tree whose clusters to keep
    """
    features, matrix, truth = vectors
    truth = (truth > _LEAST_TRUE).astype(np.int32)  # A node cannot take half of a document.
    (documents, labels), width, depth = truth.shape, features.width, 1
    fan_out = _FAN_OUT
    while labels > _MOST_AT_THE_TOP * _FAN_OUT ** (depth - 1):
        depth += 1
    if depth > 2:
        fan_out = min(
            math.ceil(labels ** (1 / depth) / _LANES_ANYWHERE) * _LANES_ANYWHERE, _FAN_OUT
        )
    spans = [fan_out**height for height in reversed(range(depth))]  # labels under a level's node
    if order is None:
        order = similar_order(matrix, truth.tocsc(), width, [*spans[:-1], _LANES_ANYWHERE], threads)
    rows, places = matrix.as_scipy(width), np.argsort(order)
    parents = sparse.csc_array(np.ones((documents, 1), np.int8))
    levels: list[Level] = []
    with log.progress("Fitting the label tree", depth * labels, "steps") as advance:
        for span in spans:
            nodes = _truth_of_nodes(truth, places // span)
            # A label's name is one more example of it. Higher nodes have no names.
            names = documents + order if span == 1 else None
            level = _Siblings(rows, parents, nodes, names, fan_out if levels else nodes.shape[1])
            fits = []
            for fit in level.fits(cost, seed, threads):
                fits.append(fit)
                advance(min(len(fit.bias) * span, labels))
            levels.append(_side_by_side(fits))
            parents = nodes
    return Tree(levels, fan_out, order.astype(np.int32))


def _truth_of_nodes(truth: sparse.csr_array, nodes: np.ndarray) -> sparse.csc_array:
    """Return 0/1 [documents, nodes], given each label's node."""
    entries = np.ones(truth.nnz, bool), nodes[truth.indices], truth.indptr.copy()
    result = sparse.csr_array(entries, (truth.shape[0], nodes.max() + 1)).tocsc()
    result.sum_duplicates()
    return result


class _Siblings:
    """The nodes of one level, and what they learn from.

    rows: the documents' vectors, and after them those of the labels' names
    parents, nodes: 0/1 [documents, nodes of the level above and of this one]
    names: each node's row among `rows`, if it has one
    """

    def __init__(
        self,
        rows: sparse.csr_array,
        parents: sparse.csc_array,
        nodes: sparse.csc_array,
        names: np.ndarray | None,
        fan_out: int,
    ) -> None:
        self._rows, self._parents, self._nodes = rows, parents, nodes
        self._names, self._fan_out = names, fan_out

    def fits(self, cost: float, seed: int, threads: int) -> Iterable[Fit]:
        """Yield each parent's children in order. The root's are shared among the threads."""
        count = self._parents.shape[1]
        fit = partial(self._fit_children, cost, seed, threads if count == 1 else 1)
        return in_parallel(fit, range(count), threads)

    def _fit_children(self, cost: float, seed: int, threads: int, parent: int) -> Fit:
        children = slice(parent * self._fan_out, (parent + 1) * self._fan_out)
        documents = self._parents.indices[slice(*self._parents.indptr[parent : parent + 2])]
        truth = self._nodes[:, children]
        entries = truth.data, np.searchsorted(documents, truth.indices), truth.indptr
        truth = sparse.csc_array(entries, (len(documents), truth.shape[1]))
        if self._names is None:
            own = self._rows[documents]
            own.resize(len(documents) + truth.shape[1], own.shape[1])
        else:
            own = self._rows[np.concatenate([documents, self._names[children]])]
        used, matrix = _renumbered(own)
        examples = Examples.of(matrix, np.arange(len(documents)), truth.tocsr(), len(used), seed)
        blocks = np.split(np.arange(truth.shape[1]), range(LANES, truth.shape[1], LANES))

        def fit(block: np.ndarray) -> Fit:
            weights, bias = fit_block(
                examples, block, cost, len(used), _SMALLEST_WEIGHT, is_rough=True
            )
            columns = weights.tocsc()
            entries = columns.data, used[columns.indices], columns.indptr
            return Fit(sparse.csc_array(entries, (own.shape[1], len(block))), bias)

        fits = list(in_parallel(fit, blocks, threads))
        return Fit(sparse.hstack([f.weights for f in fits]), np.concatenate([f.bias for f in fits]))


def _renumbered(rows: sparse.csr_array) -> tuple[np.ndarray, Matrix]:
    """Return the features that some rows have, and the rows with those numbered from 0."""
    is_used = np.zeros(rows.shape[1], bool)
    is_used[0] = is_used[rows.indices] = True
    used, numbers = np.flatnonzero(is_used).astype(np.int32), np.empty(len(is_used), np.int32)
    numbers[used] = np.arange(len(used))
    return used, Matrix.of(rows)._replace(columns=numbers[rows.indices])


def _side_by_side(fits: list[Fit]) -> Level:
    """Join some fits, and empty their list, so that the weights are held at most twice."""
    bias, weights = np.concatenate([f.bias for f in fits]), sparse.hstack([f.weights for f in fits])
    fits.clear()
    release_memory()
    return Level(Weights.of(weights.tocsr()), bias)
