"""Batches of similar length for the rivals that can use them."""

import numpy as np

from benchmarks.job import BATCH, Job, padded

_POOL = 32
_TOKENS_PER_SECOND = 70_000  # roughly, to size a repeat


def length_batches(job: Job) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Return (ids, lengths, targets) batches spread evenly over a pool sorted by length."""
    documents, targets = job.documents(_POOL * BATCH)
    lengths = np.array([len(document) for document in documents])
    order = np.argsort(lengths)
    count = round(job.seconds * _TOKENS_PER_SECOND / (lengths.mean() * BATCH))
    count = min(max(count, 3), -(-len(order) // BATCH))
    middles = ((np.arange(count) + 0.5) * len(order) / count).astype(int)
    batches = [order[max(middle - BATCH // 2, 0) :][:BATCH] for middle in middles]
    return [
        (padded([documents[row] for row in rows]), lengths[rows], targets[rows].astype(np.float32))
        for rows in batches
    ]
