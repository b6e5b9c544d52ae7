"""Rank a text's candidates a second time, knowing the labels' names and what goes with what."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.special import expit

from textclf.members.linear.tree.names import Mentions, Names
from textclf.members.linear.tree.search import Candidates
from textclf.scoring.scores import Scores, coordinates
from textclf.text.words import Words

_MOST_MENTIONED = 28  # labels that join a text's candidates for their names alone
_UNFOUND_MARGIN, _UNFOUND_PATH = -1.2, -2.0  # that stand in for the tree's, for those labels
_SUREST, _MOST_COMPANIONS = 10, 40  # labels of a text that vouch for others, and for how many
_MOST_LABELS_PAIRED = 60  # A document with more says little of any pair, and has very many.
_DOUBT = 3  # documents that are added to a label's own, so that a rare one vouches less
_SPARSE_PARTS = ("data", "indices", "indptr")
_HIDDEN_UNITS, _RATE = 32, 0.007
# A batch is small enough for BLAS to keep to one thread.
_BATCH, _STEPS, _FEWEST_EPOCHS = 384, 6000, 5


class Evidence(NamedTuple):
    """What is known of each text's candidates."""

    labels: np.ndarray  # int[texts, slots]
    is_filled: np.ndarray  # bool[texts, slots]
    inputs: np.ndarray  # float32[texts, slots, inputs], each of about unit size


@dataclass(frozen=True)
class Knowledge:
    """What the training documents say about the labels."""

    names: Names
    support: np.ndarray  # float32[labels]
    companions: sparse.csr_array  # [labels, labels]: the share of a row's documents with a column

    @classmethod
    def of(cls, names: Names, truth: sparse.csr_array) -> Self:
        """Count how often each label is given, alone and with each of its commonest companions."""
        support = truth.sum(axis=0).astype(np.float32)
        modest = truth[np.diff(truth.indptr) <= _MOST_LABELS_PAIRED].astype(np.float32)
        both = (modest.T @ modest).tocsr()
        rows, columns = coordinates(both)
        both.data *= (rows != columns) / (modest.sum(axis=0)[rows] + _DOUBT)
        order = np.lexsort((-both.data / np.sqrt(support[columns]), rows))
        both.data[order[np.arange(both.nnz) - both.indptr[rows] >= _MOST_COMPANIONS]] = 0
        both.eliminate_zeros()
        return cls(names, support, both)

    def evidence(self, found: Candidates, words: Words) -> Evidence:
        """Describe the tree's candidates, and the labels that are only mentioned."""
        chances = Scores(found.chances, found.nodes, len(self.support))
        mentions, tree_slots = self.names.mentions(words), found.nodes.shape[1]
        mentions, slots = self._slots_of(mentions, chances)
        shape, places = (len(chances), tree_slots + _MOST_MENTIONED), (mentions.rows, slots)

        def pad_columns(values: np.ndarray, rest: float) -> np.ndarray:
            return np.pad(values, [(0, 0), (0, _MOST_MENTIONED)], constant_values=rest)

        def mentioned(values: np.ndarray) -> np.ndarray:
            spread = np.zeros(shape, np.float32)
            spread[places] = values
            return spread

        labels, is_found = pad_columns(found.nodes, 0), np.arange(shape[1]) < tree_slots
        labels[places], is_mentioned = mentions.labels, mentioned(np.ones(1))
        order = np.argsort(-chances.values, axis=1, kind="stable")
        ranked = np.take_along_axis(chances.values, order, 1).clip(-8)
        inputs = [
            pad_columns(found.margins.clip(-2, 2), _UNFOUND_MARGIN) * 2,
            pad_columns(found.path.clip(-6), _UNFOUND_PATH),
            pad_columns(np.exp(chances.values), 0) * 3,
            np.log1p(pad_columns(np.argsort(order, axis=1), tree_slots)) - 3,
            is_found,
            ranked[:, :1],
            ranked[:, :_SUREST].mean(axis=1, keepdims=True),
            np.log1p(words.lengths)[:, None] - 4,
            np.log1p(self.support[labels]) / 2 - 2,
            np.sqrt(self._vouching(chances.best(_SUREST).all_labels, found, labels)) * 2,
            self.names.coverage(words, labels),
            (self.names.prefixes[labels] > 0).sum(axis=2) / 2 - 1,
            is_mentioned,
            mentioned(np.log(mentions.counts)),
            mentioned(1 - np.log1p(mentions.first_places) / 4),
            mentioned(self.names.trust[mentions.labels] * 3),
            self.names.trust[labels],
        ]
        stacked = np.stack(np.broadcast_arrays(*inputs), axis=2, dtype=np.float32)
        return Evidence(labels, is_found | (is_mentioned > 0), stacked)

    def _slots_of(self, mentions: Mentions, chances: Scores) -> tuple[Mentions, np.ndarray]:
        """Give the most trusted mentions that the tree missed a slot after its own candidates."""
        slots, has_slot = chances.slots_of(mentions.rows, mentions.labels)
        missed = np.flatnonzero(~has_slot)
        missed = missed[
            np.lexsort((-self.names.trust[mentions.labels[missed]], mentions.rows[missed]))
        ]
        rows, slots, first = mentions.rows[missed], slots.copy(), chances.values.shape[1]
        slots[missed] = first + np.arange(len(rows)) - np.searchsorted(rows, rows)
        fits = slots < first + _MOST_MENTIONED
        return Mentions(*(field[fits] for field in mentions)), slots[fits]

    def _vouching(self, surest: np.ndarray, found: Candidates, labels: np.ndarray) -> np.ndarray:
        """Return how strongly each text's surest labels go with each of some others."""
        texts, rows = len(labels), np.arange(len(labels))[:, None]
        sureness = Scores(expit(4 * found.margins + found.path), found.nodes, len(self.support))
        entries = (
            sureness.at(rows, surest).ravel(),
            surest.ravel(),
            np.arange(texts + 1) * surest.shape[1],
        )
        sums = sparse.csr_array(entries, (texts, len(self.support))) @ self.companions
        sums.sort_indices()
        return sums[rows, labels].toarray() if texts else np.zeros(labels.shape)

    def to_stored(self) -> dict[str, np.ndarray]:
        """Return the fields as arrays."""
        matrix = {f"companions/{name}": getattr(self.companions, name) for name in _SPARSE_PARTS}
        return self.names.to_stored() | matrix | {"support": self.support}

    @classmethod
    def from_stored(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """Read what `to_stored` returned."""
        entries = tuple(arrays[f"companions/{name}"] for name in _SPARSE_PARTS)
        companions = sparse.csr_array(entries, (len(arrays["support"]),) * 2)
        companions.check_format()
        return cls(Names.from_stored(arrays), arrays["support"], companions)


@dataclass(frozen=True)
class Ranker:
    """A network with one hidden layer, from a candidate's evidence to its log odds."""

    hidden: np.ndarray  # float32[inputs, units]
    hidden_bias: np.ndarray
    output: np.ndarray  # float32[units, 1]
    output_bias: np.ndarray

    @classmethod
    def fit(cls, inputs: np.ndarray, is_true: np.ndarray, seed: int) -> Self:
        """Learn from float32[candidates, inputs] of documents that the tree has not learnt."""
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.neural_network import MLPClassifier

        network = MLPClassifier(
            (_HIDDEN_UNITS,),
            alpha=0,  # A penalty would drive unused weights into the slow denormal range.
            batch_size=min(_BATCH, len(inputs)),
            learning_rate_init=_RATE,
            max_iter=max(_STEPS * _BATCH // len(inputs), _FEWEST_EPOCHS),
            random_state=seed % 2**32,
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            network.fit(inputs, is_true)
        network.coefs_[0][~inputs.any(axis=0)] = 0  # They are still as they were drawn.
        layers = zip(network.coefs_, network.intercepts_, strict=True)
        return cls(*(array.astype(np.float32) for layer in layers for array in layer))

    def log_odds(self, inputs: np.ndarray) -> np.ndarray:
        """Return float32[texts, slots] for `Evidence.inputs`."""
        hidden = np.maximum(inputs @ self.hidden + self.hidden_bias, 0)
        return (hidden @ self.output + self.output_bias)[..., 0]

    def to_stored(self) -> dict[str, np.ndarray]:
        """Return the fields as arrays."""
        return {f"ranker/{each.name}": getattr(self, each.name) for each in fields(self)}

    @classmethod
    def from_stored(cls, arrays: Mapping[str, np.ndarray]) -> Self | None:
        """Read what `to_stored` returned, if it is there."""
        names = [f"ranker/{each.name}" for each in fields(cls)]
        return cls(*(arrays[name] for name in names)) if names[0] in arrays else None
