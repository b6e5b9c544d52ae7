"""The product with partly dense weights against NumPy's."""

import numpy as np
import pytest
from scipy import sparse

from textclf.members.linear.member import Product


@pytest.mark.parametrize("density", [0, 0.05, 0.25, 1])
@pytest.mark.parametrize("texts", [0, 1, 30])
def test_it_equals_the_dense_product(density, texts):
    rng = np.random.default_rng(0)
    weights = rng.random((50, 12), np.float32) * (rng.random((50, 12)) < density)
    features = rng.random((texts, 50), np.float32) * (rng.random((texts, 50)) < 0.1)
    found = Product(sparse.csr_array(weights))(sparse.csr_array(features))
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, features @ weights, atol=1e-5)
