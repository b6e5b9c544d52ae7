import pytest

from tests.helpers import demo_rows, documents_of, shard, write_jsonl
from textclf.config import make_config
from textclf.datasets.preparing import prepare
from textclf.errors import ConfigError


@pytest.fixture
def corpus(tmp_path):
    return write_jsonl(tmp_path / "a.jsonl", demo_rows(100))


def held_out(shards):
    return [document.id for document in documents_of(shards, "valid")]


def test_split_seed_decides_the_split_and_is_seed_by_default(corpus):
    first = shard(corpus, seed=1)
    assert shard(corpus, seed=2, split__seed=1).folder == first.folder
    assert held_out(shard(corpus, seed=1, split__seed=2)) == held_out(shard(corpus, seed=2))
    assert held_out(shard(corpus, seed=2)) != held_out(first)


def test_a_split_seed_holds_for_later_runs_on_the_same_shards(corpus):
    first = shard(corpus, split__seed=5)
    assert prepare(make_config({"seed": 9})).folder == first.folder
    with pytest.raises(ConfigError, match=r"split\.seed=5, not 6"):
        prepare(make_config({"shard.dir": str(first.folder), "split.seed": 6}))
