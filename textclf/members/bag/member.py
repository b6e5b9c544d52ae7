"""The trained bag-of-words network, and its file."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from scipy import sparse

from textclf import native
from textclf.members.bag.native import WIDTH_MULTIPLE, Network, Scratch, pad, predict
from textclf.members.base import Member, StoredMember
from textclf.native.arrays import Matrix, zeros
from textclf.native.minifloats import BYTE_SCALE, LEVELS
from textclf.scoring.scores import Scores
from textclf.system.storage import read_arrays, write_arrays
from textclf.text.folding import RULES
from textclf.text.ngrams import count_words
from textclf.text.texts import Texts
from textclf.text.words import split_words

_LEAST_LENGTH = 1e-3  # of a vector without any known word


@dataclass(frozen=True)
class Vocabulary:
    """The words that the network knows, by their hashes, and how rare each is."""

    hashes: np.ndarray  # uint32[words], rising
    idf: np.ndarray  # float32[words]
    word_rules: int = RULES

    def weigh(self, texts: Texts) -> sparse.csr_array:
        """Return TF-IDF as float32[texts, words + 1]. The last column is for all unknown words."""
        words = split_words(texts, rules=self.word_rules)
        counts, order = count_words(words), np.argsort(words.hashes)
        places = np.empty(len(order), np.int32)
        places[order] = np.searchsorted(self.hashes, words.hashes[order])  # quicker in order
        is_known = self.hashes.take(places, mode="clip") == words.hashes
        places[~is_known] = len(self.hashes)
        idf = self.idf.take(places, mode="clip") * is_known
        values = (1 + np.log(counts.data)) * idf.take(counts.indices)
        entries = values, places.take(counts.indices), counts.indptr
        return sparse.csr_array(entries, (len(texts), len(self.hashes) + 1))


@dataclass(frozen=True)
class BagMember(Member):
    """Sums the vectors of a text's words, and puts a ReLU and a dense layer on that."""

    title = "bag-of-words network"
    main_file = "bag.npz"
    has_own_folder = False
    is_data_hungry = True

    vocabulary: Vocabulary
    codes: np.ndarray  # uint8[words, width]: each word's vector, as places among `LEVELS`
    kernel: np.ndarray  # float32[width + 1, labels], with the bias as its last row

    def logits(self, texts: Texts) -> Scores:
        """Return the log odds of all labels."""
        vectors = self.vocabulary.weigh(texts)
        if native.obstacle():
            return Scores.dense(self._logits_without_kernels(vectors))
        network, documents = self._network, Matrix.of(vectors)
        logits = zeros((len(texts), network.kernel.shape[1]))
        predict(documents, network, BYTE_SCALE, Scratch.of(network, documents), logits)
        return Scores.dense(np.ascontiguousarray(logits[:, : self.kernel.shape[1]]))

    def _logits_without_kernels(self, vectors: sparse.csr_array) -> np.ndarray:
        vectors = vectors[:, :-1]
        used, places = np.unique(vectors.indices, return_inverse=True)
        narrow = sparse.csr_array(
            (vectors.data, places, vectors.indptr), (vectors.shape[0], len(used))
        )
        lengths = np.sqrt((vectors * vectors).sum(axis=1)).clip(_LEAST_LENGTH)
        hidden = np.maximum(narrow @ LEVELS[self.codes[used]], 0) / lengths[:, None]
        return hidden @ self.kernel[:-1] + self.kernel[-1]

    @cached_property
    def _network(self) -> Network:
        return Network(self.codes.view(np.int8), pad(self.kernel))

    def save(self, folder: Path) -> None:
        """Write everything as one archive."""
        arrays = {name: np.asarray(value) for name, value in vars(self.vocabulary).items()}
        write_arrays(folder / self.main_file, arrays | {"codes": self.codes, "kernel": self.kernel})

    @classmethod
    def load(cls, stored: StoredMember) -> Self:
        """Read the archive. Compiled code trusts the shapes, so they are checked."""
        arrays = read_arrays(stored.folder / cls.main_file)
        hashes, idf, codes, kernel = (arrays[name] for name in ("hashes", "idf", "codes", "kernel"))
        words, width = codes.shape
        is_whole = len(hashes) == len(idf) == words > 0 and not width % WIDTH_MULTIPLE
        if not (is_whole and kernel.shape == (width + 1, len(stored.labels))):
            raise ValueError(f"{cls.main_file} is for other words or labels")
        return cls(Vocabulary(hashes, idf, int(arrays["word_rules"])), codes, kernel)
