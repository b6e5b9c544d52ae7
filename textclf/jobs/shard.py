"""Split, tokenize and write a corpus."""

from textclf.config import Config
from textclf.datasets.preparing import prepare
from textclf.datasets.shards import Shards
from textclf.system import ray


def shard(config: Config) -> Shards:
    """Return the corpus's shards, and write them unless they are there and whole."""
    with ray.connected(config):
        return prepare(config, repair=True)
