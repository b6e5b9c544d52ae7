"""`textclf.dataset`."""

import os
from typing import Any

from textclf.datasets.dataset import Dataset
from textclf.datasets.shards import Shards
from textclf.errors import ConfigError
from textclf.members.lstm.tensorflow.pipeline import Pipeline
from textclf.scoring.hierarchy import Hierarchy
from textclf.system.storage import user_path


def dataset(
    shard_dir: str | os.PathLike[str],
    split: str = "train",
    *,
    batch_size: int = 128,
    shuffle: bool | None = None,
    seed: int = 777,
    with_ids: bool = False,
) -> Any:
    """Return one part of a shard folder as a `tf.data.Dataset` of known length, for Keras' `fit`.

    Elements are (int32[batch, time] ids padded on the right with 0, float32[batch, labels]).
    With `shuffle`, the default for the training part, each pass has a new order. No part comes in
    the corpus's order, so `with_ids` adds a third part: the documents' string[batch] ids.
    """
    if batch_size < 1:
        raise ConfigError(f"batch_size={batch_size} is not possible: it must be 1 or more.")
    shards = Shards.open(user_path(os.fspath(shard_dir))).with_all_labels()
    shards.verify()
    if shuffle is None:
        shuffle = split == "train"
    ids = Dataset.of(shards).ids() if with_ids else None
    hierarchy = Hierarchy.of(shards.labels, shards.manifest.relabelling)
    lineage = hierarchy.lineage if hierarchy else None
    return Pipeline(shards, split, batch_size, shuffle).for_keras(seed, ids, lineage)
