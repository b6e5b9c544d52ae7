"""Which part each document belongs to, and what had to give way for it."""

from collections.abc import Mapping

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from textclf.config import Config
from textclf.errors import DataError
from textclf.shards.order import sort_keys
from textclf.shards.split import part_sizes, stratify

PARTS = ("train", "valid", "test")
_SHARE_TOLERANCE = 0.02
_TOGETHER = {
    "labels": "identical texts",
    "order": "identical texts",
    "group": "groups and identical texts",
}


def assign_parts(
    labels: sparse.csr_array,
    texts: np.ndarray,
    keys: tuple[list[str], np.ndarray],
    files: Mapping[str, slice],
    config: Config,
) -> tuple[np.ndarray, list[str]]:
    """Return each document's index into PARTS, and notes on the aims that were missed.

    texts: int[documents], equal where texts are identical
    keys: the distinct values of split.column, and int[documents] into those
    files: the rows read for each ready-made part; the others are split off "train"
    """
    parts = np.zeros(len(texts), np.int8)
    for name, rows in files.items():
        parts[rows] = PARTS.index(name)
    pool = files["train"]
    shares = [0.0 if name in files else getattr(config.split, name) for name in PARTS[1:]]
    if not any(shares):
        return parts, []
    sizes = part_sizes(pool.stop, shares)
    groups = np.unique(texts[pool], return_inverse=True)[1]
    values, numbers = keys[0], keys[1][pool]
    by, column = config.split.by, config.split.column
    if sizes[0] > 0 and by == "order":
        used = values[: numbers.max() + 1]  # the training files are read first
        moments = sort_keys(used, column)[numbers] if column else np.arange(pool.stop)
        parts[pool] = _by_order(moments, groups, sizes)
    elif sizes[0] > 0:
        if by == "group":
            groups = _joined(groups, numbers, np.array([bool(value) for value in values]))
        parts[pool] = stratify(labels[pool], groups, sizes, config.seed)
    got = np.bincount(parts[pool], minlength=len(PARTS))
    if sizes[0] < 1 or any(size and not count for size, count in zip(sizes, got, strict=True)):
        raise DataError(
            f"{config.data.path}: {pool.stop:,} documents are too few to fill every part, since "
            f"{_TOGETHER[by]} stay together and every label must occur in training. "
            "Add documents, or give a ready-made part with data.valid_path=FILE."
        )
    return parts, _compromises(labels[pool], parts[pool], np.array(sizes), got, by)


def _by_order(moments: np.ndarray, texts: np.ndarray, sizes: list[int]) -> np.ndarray:
    """Give the oldest to training and the newest to the last part. A repeat joins its original."""
    parts = np.empty(len(texts), np.int8)
    parts[np.argsort(moments, kind="stable")] = np.repeat(np.arange(len(sizes)), sizes)
    earliest = np.full(texts.max() + 1, len(sizes), np.int8)
    np.minimum.at(earliest, texts, parts)
    return earliest[texts]


def _joined(texts: np.ndarray, groups: np.ndarray, is_named: np.ndarray) -> np.ndarray:
    """Number the sets of documents that a text or a group links. A blank group links nothing."""
    linked = is_named[groups]
    size = len(texts) + len(is_named)
    edges = (np.ones(linked.sum()), (texts[linked], len(texts) + groups[linked]))
    components = connected_components(sparse.coo_array(edges, shape=(size, size)), directed=False)
    return np.unique(components[1][texts], return_inverse=True)[1]


def _compromises(
    labels: sparse.csr_array, parts: np.ndarray, sizes: np.ndarray, got: np.ndarray, by: str
) -> list[str]:
    notes = [
        f"The {name} part has {count:,} documents instead of {size:,}, to keep {_TOGETHER[by]} "
        f"together{'' if by == 'order' else ' and every label in training'}."
        for name, size, count in zip(PARTS, sizes, got, strict=True)
        if size != count
    ]
    totals = labels.sum(axis=0)
    misses = np.max(
        [
            abs(labels[parts == part].sum(axis=0) - totals * size / len(parts))
            for part, size in enumerate(sizes)
        ],
        axis=0,
    )
    off = int((misses > np.maximum(1, _SHARE_TOLERANCE * totals)).sum())
    if off and by != "order":
        notes.append(
            f"{off:,} of {len(totals):,} labels miss their share of a part by more than a document "
            f"and more than {_SHARE_TOLERANCE:.0%}; sizes and other labels came first."
        )
    return notes
