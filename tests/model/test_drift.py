import json

import numpy as np
import pytest

import textclf
from tests.helpers import command, demo_rows, foreign_texts, new_subject
from textclf.members.base import Hardware
from textclf.model.drift import DriftMonitor
from textclf.runs.export import Export
from textclf.text.texts import Texts

ALIKE = demo_rows(2000, seed=2)


@pytest.fixture(scope="module")
def bundle(shipped):
    return Export(shipped.export).load_bundle(Hardware())


def drifted(bundle, *batches, memory=None):
    monitor = DriftMonitor(bundle, memory)
    for texts in batches:
        monitor.add(Texts.of(texts), bundle.model.scores(texts))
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


def test_a_new_subject_in_a_twentieth_of_the_texts_is_noticed(bundle):
    texts = [row["text"] for row in ALIKE[:1140]]
    assert drifted(bundle, texts[:500], new_subject(60), texts[500:]) == {"new_groups"}
    assert drifted(bundle, texts, new_subject(60), memory=1000) == {"new_groups"}


def test_a_text_that_fits_no_label_is_marked(shipped):
    texts = ["", "Bonjour tout le monde", *(row["text"] for row in ALIKE[:200])]
    expected = [True, True] + [False] * 200
    assert textclf.load(shipped.export).is_unfamiliar(texts) == expected
    assert textclf.load(shipped.export, review=0.001).needs_review(texts[:2]) == [True, True]
    lines = "".join(json.dumps({"text": text}) + "\n" for text in texts)
    for keys in ([], ["keep_columns=true"]):
        done = command("predict", f"run={shipped.export}", *keys, stdin=lines)
        assert ["unfamiliar" in json.loads(own) for own in done.stdout.splitlines()] == expected
        assert "2 may fit no label" in done.stderr
    assert "Caution" in command("predict", f"run={shipped.export}", f"text={texts[1]}").stdout


def test_a_monitor_with_a_short_memory_forgets(bundle):
    batches = foreign_texts(1000), [row["text"] for row in ALIKE[:1000]]
    assert drifted(bundle, *batches)
    assert not drifted(bundle, *batches, memory=200)


def test_the_profile_holds_no_text(shipped):
    files = list((shipped.export / "validation").glob("profile-*"))
    assert len(files) == 3
    for path in files:
        with np.load(path) as arrays:
            assert all(array.dtype.kind in "iufb" for array in arrays.values())
