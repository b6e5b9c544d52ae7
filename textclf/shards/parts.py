"""Which part each document belongs to, and what had to give way for it."""

from collections.abc import Mapping

import numpy as np
from scipy import sparse

from textclf.config import Config
from textclf.errors import DataError
from textclf.shards.split import part_sizes, stratify

PARTS = ("train", "valid", "test")
_SHARE_TOLERANCE = 0.02


def assign_parts(
    labels: sparse.csr_array, texts: np.ndarray, files: Mapping[str, slice], config: Config
) -> tuple[np.ndarray, list[str]]:
    """Return each document's index into PARTS, and notes on the aims that were missed.

    texts: int[documents], equal where texts are identical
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
    if sizes[0] > 0:
        groups = np.unique(texts[pool], return_inverse=True)[1]
        parts[pool] = stratify(labels[pool], groups, sizes, config.seed)
    got = np.bincount(parts[pool], minlength=len(PARTS))
    if sizes[0] < 1 or any(size and not count for size, count in zip(sizes, got, strict=True)):
        raise DataError(
            f"{config.data.path}: {pool.stop:,} documents are too few to fill every part, since "
            "identical texts stay together and every label must occur in training. "
            "Add documents, or give a ready-made part with data.valid_path=FILE."
        )
    return parts, _compromises(labels[pool], parts[pool], np.array(sizes), got)


def _compromises(
    labels: sparse.csr_array, parts: np.ndarray, sizes: np.ndarray, got: np.ndarray
) -> list[str]:
    notes = [
        f"The {name} part has {count:,} documents instead of {size:,}, to keep identical texts "
        "together and every label in training."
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
    if off:
        notes.append(
            f"{off:,} of {len(totals):,} labels miss their share of a part by more than a document "
            f"and more than {_SHARE_TOLERANCE:.0%}; sizes and other labels came first."
        )
    return notes
