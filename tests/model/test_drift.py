import numpy as np
import pytest

from tests.helpers import demo_rows, foreign_texts
from textclf.members.base import Hardware
from textclf.model.drift import DriftMonitor
from textclf.runs.export import Export

ALIKE = demo_rows(2000, seed=2)


@pytest.fixture(scope="module")
def bundle(shipped):
    return Export(shipped.export).load_bundle(Hardware())


def drifted(bundle, *batches, memory=None):
    monitor = DriftMonitor(bundle, memory)
    for texts in batches:
        monitor.add(texts, bundle.model.scores(texts))
    found = {name for name, reading in monitor.readings().items() if reading.has_drifted}
    assert bool(found) == bool(monitor.warning())
    return found


@pytest.mark.parametrize("size", [1, 25, 200, 2000])
def test_documents_like_the_validation_part_are_quiet(size, bundle):
    for first in range(0, min(20 * size, 2000), size):
        assert not drifted(bundle, [row["text"] for row in ALIKE[first : first + size]])


def test_each_kind_of_drift_is_named(bundle):
    one_topic = [row["text"] for row in ALIKE if row["labels"] == ["shipping"]]
    assert drifted(bundle, one_topic) == {"label_mix"}
    no_topic = [row["text"] for row in ALIKE if not row["labels"]]
    assert {"empty_share", "confidence"} <= drifted(bundle, no_topic)
    assert "unknown_words" in drifted(bundle, foreign_texts(50))


def test_a_monitor_with_a_short_memory_forgets(bundle):
    batches = foreign_texts(1000), [row["text"] for row in ALIKE[:1000]]
    assert drifted(bundle, *batches)
    assert not drifted(bundle, *batches, memory=200)


def test_the_profile_holds_no_text(shipped):
    files = list((shipped.export / "validation").glob("profile-*"))
    assert len(files) == 2
    for path in files:
        with np.load(path) as arrays:
            assert all(array.dtype.kind in "iuf" for array in arrays.values())
