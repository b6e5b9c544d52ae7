"""Fill the cache of compiled code: python -m textclf.members.linear"""

import numpy as np
from scipy import sparse

from textclf.members.linear.features import Features
from textclf.members.linear.fitting import fit
from textclf.members.linear.vectors import Vectors
from textclf.native.arrays import Matrix
from textclf.native.target import LANES
from textclf.text.ngrams import WIDTH, count_ngrams

_DOCUMENTS, _FEATURES, _LABELS = 100, 100, 2 * LANES  # enough to take the quick way everywhere


def compile_programs() -> None:
    """Fit and predict on random counts. Cutting words comes last, since sharding does that too."""
    rng = np.random.default_rng(0)
    counts = sparse.csr_array(rng.integers(1, 3, (_DOCUMENTS + _LABELS, _FEATURES)), dtype="f4")
    counts.resize(counts.shape[0], WIDTH)
    features = Features(np.arange(_FEATURES, dtype=np.int32), np.ones(_FEATURES, np.float32))
    vectors, truth = features.weigh(counts), rng.integers(0, 2, (_DOCUMENTS, _LABELS))
    member = fit(Vectors(features, Matrix.of(vectors), sparse.csr_array(truth)), 1.0, 0, 1)
    member.logits_for(vectors)
    count_ngrams(["word"], characters=True)


if __name__ == "__main__":
    compile_programs()
