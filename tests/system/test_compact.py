import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from textclf.system import compact
from textclf.system.compact import Compact, compact_arrays, expand_arrays


@given(arrays(np.float32, (3, 5), elements=st.floats(-64, 64, width=32)))
def test_rounding_is_small_and_happens_once(table):
    rounded = Compact.of(table).table()
    assert (abs(rounded - table) <= abs(table).max(axis=1, keepdims=True) / 240 + 1e-4).all()
    np.testing.assert_array_equal(Compact.of(rounded).table(), rounded)


def test_only_what_loses_nothing_is_stored_in_bytes(monkeypatch):
    monkeypatch.setattr(compact, "_FEWEST_ENTRIES", 100)
    table = np.random.default_rng(0).normal(size=(20, 10)).astype(np.float32)
    named = {"exact": table, "rounded": Compact.of(table).table(), "vector": table.ravel()}
    stored = compact_arrays(named)
    assert [stored[name].dtype for name in named] == ["float32", "int8", "float32"]
    np.testing.assert_equal(expand_arrays(stored), named)
