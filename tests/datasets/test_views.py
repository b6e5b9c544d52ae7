"""Views of the shards give the same rows, whichever of them are held in memory."""

from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

from tests.helpers import demo_rows, shard, write_jsonl
from textclf.datasets.dataset import Dataset


@pytest.mark.parametrize("held_bytes", [0, 1_000_000, 10**9])
def test_any_view_gives_its_own_rows(held_bytes, monkeypatch):
    shards = shard(write_jsonl(Path("a.jsonl"), demo_rows(30_000, words=30)))
    file = pq.ParquetFile(shards.text_files()[0])
    texts, ids = (np.array(own) for own in file.read(["text", "id"]).to_pydict().values())
    monkeypatch.setattr("textclf.datasets.dataset._MOST_HELD_BYTES", held_bytes)
    whole = Dataset.of(shards)
    some = whole.sample(1500)
    assert file.num_row_groups > 1
    for view in (some, some[::7], whole.part("valid"), whole[-5:], some, whole, whole[:0]):
        assert list(view.texts()) == texts[view.rows].tolist()
        assert view.ids() == ids[view.rows].tolist()
