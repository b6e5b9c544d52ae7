"""Multiply documents' features by the linear member's weights."""

import numpy as np
from scipy import sparse

_LEAST_DENSE_SHARE = 0.25  # of the labels, for which a feature has a weight
_NOT_DENSE = -1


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
