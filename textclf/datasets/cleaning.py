"""What can be settled only once the whole corpus has been read: its labels, and its overlaps."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
from scipy import sparse

from textclf.corpus.layout import Layout
from textclf.corpus.relabelling import LabelUses, Relabelling
from textclf.datasets.spool import Spool
from textclf.errors import DataError
from textclf.scoring.scores import label_matrix

Sources = Mapping[str, slice]  # the spool's rows of the corpus and of each ready-made part

_TITLES = {"train": "training", "valid": "validation", "test": "test"}


def respelt(
    relabelling: Relabelling, spool: Spool, sources: Sources, layout: Layout | None
) -> Relabelling:
    """Return the relabelling that also mends the corpus's names. A test part follows the others."""
    names, labels = spool.labels()
    known: tuple[str, ...] = ()
    for end in dict.fromkeys([_first_test_row(spool, sources), len(spool)]):
        counts = _counts(names, labels[:end])
        in_company = _counts(names, labels[:end][np.diff(labels.indptr)[:end] > 1])
        relabelling = relabelling.respelt(LabelUses(counts, set(in_company)), known, layout)
        known = relabelling(counts)
    return relabelling


def without_rare(
    relabelling: Relabelling, spool: Spool, sources: Sources, least: int
) -> Relabelling:
    """Return the relabelling that also does what labels.min_count asks."""
    names, labels = relabelled(spool, relabelling.with_parents())
    counts = _counts(names, labels[: _first_test_row(spool, sources)])
    return relabelling.without_rare(counts, least)


def relabelled(spool: Spool, relabelling: Relabelling) -> tuple[list[str], sparse.csr_array]:
    """Return what the spool's labels become: their sorted names, and 0/1 [documents, labels]."""
    names, labels = spool.labels()
    if relabelling.changes_anything:
        results = [relabelling([name]) for name in names]
        names = sorted({name for result in results for name in result})
        labels = (labels @ label_matrix(results, names)[0]).sign().sorted_indices()
    used = np.flatnonzero(labels.sum(axis=0))
    if len(used) == len(names):
        return names, labels
    return [names[label] for label in used], labels[:, used]


def is_missing(spool: Spool, relabelling: Relabelling) -> np.ndarray:
    """Return bool[documents]: those whose labels only say `NA` or the like."""
    names, labels = spool.labels()
    is_null = np.array([relabelling.is_missing([name]) for name in names], int)
    return (labels @ is_null > 0) & (np.diff(labels.indptr) == 1)


def without(
    spool: Spool, sources: Sources, is_removed: np.ndarray, sets_aside: bool = False
) -> Sources:
    """Do what `Spool.remove` does, and return the sources' rows afterwards."""
    if not is_removed.any():
        return sources
    spool.remove(is_removed, sets_aside)
    new_rows = np.append(0, np.cumsum(~is_removed)).tolist()
    return {
        part: slice(new_rows[rows.start], new_rows[rows.stop]) for part, rows in sources.items()
    }


def without_overlap(spool: Spool, sources: Sources) -> tuple[Sources, list[str]]:
    """Leave a document that several sources have in the last of them alone. Also return notes.

    If nothing is left of a ready-made validation part, one is split off as usual.
    """
    keys, is_removed, notes = spool.document_keys(), np.zeros(len(spool), bool), []
    for number, (part, rows) in enumerate(sources.items()):
        for later in reversed(list(sources)[number + 1 :]):
            is_repeated = np.isin(keys[rows], keys[sources[later]]) & ~is_removed[rows]
            is_removed[rows] |= is_repeated
            if part == "train" and is_repeated.any() and is_removed[rows].all():
                raise DataError(
                    f"Every training document is in the {_TITLES[later]} part too. Name "
                    f"other documents with data.{later}_path, or leave that key out."
                )
            if is_repeated.any():
                notes.append(
                    f"{is_repeated.sum():,} {_TITLES[part]} documents are in the {_TITLES[later]} "
                    f"part too. They were dropped from {_TITLES[part]}, or they would flatter its "
                    "scores."
                )
    emptied = {
        part
        for part, rows in sources.items()
        if is_removed[rows].sum() == rows.stop - rows.start > 0
    }
    left = without(spool, sources, is_removed)
    return {part: rows for part, rows in left.items() if part not in emptied}, notes


def _first_test_row(spool: Spool, sources: Sources) -> int:
    return sources["test"].start if "test" in sources else len(spool)


def _counts(names: list[str], labels: sparse.csr_array) -> Counter[str]:
    return +Counter(dict(zip(names, labels.sum(axis=0).tolist(), strict=True)))
