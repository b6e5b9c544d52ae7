"""The trained linear member, and its file."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from scipy import sparse

from textclf import migrations
from textclf.members.base import Member, StoredMember
from textclf.scoring.scores import Scores
from textclf.system.storage import read_arrays, write_arrays
from textclf.text.ngrams import WIDTH, count_ngrams
from textclf.text.words import RULES

_FIRST_CHARACTER_COLUMN = WIDTH // 2  # Words and word pairs come before it.
_UNUSED = -1
SMALLEST = 2.0**-11  # Smaller weights are dropped.
_STEPS_AN_OCTAVE = 8  # so that rounding changes a weight by at most 4%
_SIZES = 128
_ONE_SIGN = SMALLEST * 2.0 ** (np.arange(_SIZES) / _STEPS_AN_OCTAVE)
LEVELS = np.concatenate([_ONE_SIGN, -_ONE_SIGN]).astype(np.float32)
_LEAST_DENSE_SHARE = 0.25  # of the labels, for which a feature has a weight
_NOT_DENSE = -1
_FILE = "linear.npz"
_LOG_ODDS_OF_MARGIN = np.float32(4)  # An SVM's margin of 1 is about these log odds.
_TEXTS_A_TASK = 256  # few enough that their n-grams stay in the cache
_FEW_CHARACTERS = 10_000  # not worth threads, or setting the quicker product up


@dataclass(frozen=True)
class Features:
    """The n-grams that a model knows, and how rare each is."""

    columns: np.ndarray  # int32[features], the hashed columns in use, ascending
    idf: np.ndarray  # float32[features]
    word_rules: int = RULES

    @property
    def has_characters(self) -> bool:
        """Whether runs of characters are among the features."""
        return bool(self.columns[-1] >= _FIRST_CHARACTER_COLUMN)

    def of(self, texts: Sequence[str]) -> sparse.csr_array:
        """Return float32[texts, features]."""
        return self.weigh(count_ngrams(texts, self.has_characters, self.word_rules))

    def weigh(self, counts: sparse.csr_array) -> sparse.csr_array:
        """Turn `count_ngrams`' result into unit vectors, with equal shares for words and runs."""
        places = self._places[counts.indices]
        is_known = places != _UNUSED
        places = places[is_known]
        ends = np.append(0, np.cumsum(is_known))[counts.indptr].astype(np.int32)
        values = (1 + np.log(counts.data[is_known])) * self.idf[places]
        # Each text has two groups of values, its words and its runs, which are normalised apart.
        groups = 2 * np.repeat(np.arange(counts.shape[0]), np.diff(ends))
        groups += counts.indices[is_known] // _FIRST_CHARACTER_COLUMN
        groups_a_text = 2 if self.has_characters else 1
        values /= np.sqrt(groups_a_text * np.bincount(groups, values**2))[groups]
        return sparse.csr_array((values, places, ends), shape=(counts.shape[0], len(self.idf)))

    @cached_property
    def _places(self) -> np.ndarray:
        places = np.full(WIDTH, _UNUSED, np.int32)
        places[self.columns] = np.arange(len(self.columns))
        return places


def nearest_levels(weights: np.ndarray) -> np.ndarray:
    """Return uint8[weights]: the place of each one's nearest among `LEVELS`."""
    steps = _STEPS_AN_OCTAVE * np.log2(np.maximum(abs(weights) / SMALLEST, 1))
    return steps.round().clip(max=_SIZES - 1).astype(np.uint8) + np.uint8(_SIZES) * (weights < 0)


class Product:
    """The weights in two parts.

    Common words have a weight for most labels and make up most of a text. A dense row multiplies
    many times faster than a sparse one, so their rows are kept dense.
    """

    def __init__(self, weights: sparse.csr_array) -> None:
        sizes = np.diff(weights.indptr)
        is_dense = sizes >= _LEAST_DENSE_SHARE * weights.shape[1]
        self._dense = weights[is_dense].toarray()
        self._dense_rows = np.where(is_dense, np.cumsum(is_dense) - 1, _NOT_DENSE).astype(np.int32)
        others = weights[~is_dense]
        starts = np.append(0, np.cumsum(sizes * ~is_dense)).astype(others.indptr.dtype)
        self._sparse = sparse.csr_array((others.data, others.indices, starts), weights.shape)

    def __call__(self, features: sparse.csr_array) -> np.ndarray:
        """Return float32[texts, labels] for float32[texts, features]."""
        rows = self._dense_rows[features.indices]
        is_dense = rows != _NOT_DENSE
        starts = np.append(0, np.cumsum(is_dense))[features.indptr].astype(np.int32)
        entries = features.data[is_dense], rows[is_dense], starts
        common = sparse.csr_array(entries, (features.shape[0], len(self._dense)))
        return common @ self._dense + (features @ self._sparse).toarray()


@dataclass(frozen=True)
class LinearMember(Member):
    """Sparse weights for each label over TF-IDF features."""

    title = "linear baseline"
    main_file = _FILE
    has_own_folder = False
    features: Features
    weights: sparse.csr_array  # float32[features, labels]
    bias: np.ndarray  # float32[labels]
    threads: int = 1

    def margins(self, texts: Sequence[str]) -> np.ndarray:
        """Return float32[texts, labels], above 0 where a label is likelier than not."""
        if len(texts) <= 1 or sum(map(len, texts)) <= _FEW_CHARACTERS:
            return (self.features.of(texts) @ self.weights).toarray() + self.bias
        product, size = self.product, min(math.ceil(len(texts) / self.threads), _TEXTS_A_TASK)
        tasks = [texts[first : first + size] for first in range(0, len(texts), size)]
        with ThreadPoolExecutor(self.threads) as pool:
            blocks = pool.map(lambda task: product(self.features.of(task)), tasks)
            return np.concatenate(list(blocks)) + self.bias

    @cached_property
    def product(self) -> Product:
        """The quicker product, which takes a moment to set up and so is for many texts."""
        return Product(self.weights)

    def logits(self, texts: Sequence[str]) -> Scores:
        """Return the margins on the scale of log odds."""
        return Scores.dense(self.margins(texts) * _LOG_ODDS_OF_MARGIN)

    def save(self, folder: Path) -> None:
        """Write the features and the weights as one archive, in no more bits than they have."""
        data, codes = self.weights.data, nearest_levels(self.weights.data)
        is_rounded = np.array_equal(LEVELS[codes], data)
        matrix = {
            **({"levels": LEVELS, "data": codes} if is_rounded else {"data": data}),
            "indices": self.weights.indices.astype(np.min_scalar_type(len(self.bias) - 1)),
            "indptr": self.weights.indptr,
        }
        write_arrays(folder / _FILE, {**asdict(self.features), **matrix, "bias": self.bias})

    @classmethod
    def load(cls, stored: StoredMember) -> Self:
        """Read the archive, which is the same in a run and in an export."""
        arrays = migrations.with_word_rules(read_arrays(stored.folder / _FILE))
        if len(arrays["bias"]) != len(stored.labels):
            raise ValueError(f"{_FILE} is for other labels")
        data = arrays["levels"][arrays["data"]] if "levels" in arrays else arrays["data"]
        weights = sparse.csr_array(
            (data, arrays["indices"].astype(np.int32), arrays["indptr"]),
            shape=(len(arrays["idf"]), len(arrays["bias"])),
        )
        weights.check_format()
        features = Features(arrays["columns"], arrays["idf"], int(arrays["word_rules"]))
        return cls(features, weights, arrays["bias"], stored.hardware.cores)
