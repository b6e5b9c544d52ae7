import json
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from tests.helpers import ROOT
from textclf.datasets.split import part_sizes, stratify


def skewed_labels(documents, labels, seed):
    rng = np.random.default_rng(seed)
    return sparse.csr_array((rng.random((documents, labels)) < 0.5 / np.arange(1, labels + 1)) * 1)


def test_sizes_round_as_scikit_learn_does_without_float_error():
    assert part_sizes(231_857, [0.2, 0]) == [185_485, 46_372, 0]
    assert part_sizes(100, [0.07, 0.14]) == [79, 7, 14]


@pytest.mark.parametrize("shares", [[0.2, 0], [0.1, 0.1]])
def test_sizes_are_exact_and_every_label_is_near_its_share(shares):
    labels = skewed_labels(3001, 60, 0)
    sizes = part_sizes(3001, shares)
    parts = stratify(labels, np.arange(3001), sizes, 1)
    assert np.bincount(parts, minlength=3).tolist() == sizes
    for part, size in enumerate(sizes):
        fair = labels.sum(axis=0) * size / 3001
        assert abs(labels[parts == part].sum(axis=0) - fair).max() < 2


@given(st.integers(10, 150), st.integers(1, 200), st.integers(0, 1000))
def test_groups_stay_together_and_training_has_every_label(documents, label_count, seed):
    labels = skewed_labels(documents, label_count, seed)
    drawn = np.random.default_rng(seed).integers(0, documents, documents)
    groups = np.unique(drawn, return_inverse=True)[1]
    parts = stratify(labels, groups, part_sizes(documents, [0.3, 0.1]), seed)
    assert all(len(set(parts[groups == group])) == 1 for group in set(groups))
    assert ((labels[parts == 0].sum(axis=0) > 0) == (labels.sum(axis=0) > 0)).all()


@pytest.mark.parametrize("seed", range(5))
def test_sizes_are_exact_when_every_text_is_a_duplicate(seed):
    groups = np.repeat(np.arange(41), [5, 3] * 20 + [3])
    sizes = part_sizes(len(groups), [0.21, 0])
    parts = stratify(skewed_labels(len(groups), 3, seed), groups, sizes, seed)
    assert np.bincount(parts, minlength=3).tolist() == sizes


def test_swaps_bring_many_dense_labels_near_their_shares():
    labels = sparse.csr_array((np.random.default_rng(0).random((1000, 40)) < 0.3) * 1)
    parts = stratify(labels, np.arange(1000), part_sizes(1000, [0.2, 0]), 0)
    errors = labels[parts == 1].sum(axis=0) - 0.2 * labels.sum(axis=0)
    assert abs(errors).mean() < 0.6


def test_the_seed_decides_the_split():
    labels, sizes = skewed_labels(200, 5, 0), part_sizes(200, [0.2, 0])
    first, again, other = (stratify(labels, np.arange(200), sizes, seed) for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()


def some_splits():
    return [
        stratify(skewed_labels(3000, labels, 0), np.arange(3000), [2100, 600, 300], seed).tolist()
        for labels in (6, 200)
        for seed in range(3)
    ]


def test_a_seed_gives_the_same_split_without_this_cpus_vector_instructions():
    features = np.show_config("dicts")["SIMD Extensions"].get("found")
    if not features:
        pytest.skip("NumPy uses no further instructions on this CPU")
    program = "from tests.datasets.test_split import some_splits; print(some_splits())"
    plain = {"NPY_DISABLE_CPU_FEATURES": " ".join(features), "NUMBA_CPU_NAME": "generic"}
    printed = subprocess.check_output(
        [sys.executable, "-c", program], env=os.environ | plain, cwd=ROOT, text=True
    )
    assert np.array_equal(json.loads(printed), some_splits())
