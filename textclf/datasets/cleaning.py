"""What can be settled only once the whole corpus has been read: its labels, and its overlaps."""

from collections.abc import Mapping

import numpy as np

from textclf.corpus.checks import check_blanks
from textclf.corpus.layout import UNLABELLED, Layout
from textclf.corpus.reader import Reader
from textclf.corpus.relabelling import LabelUses, Relabelling
from textclf.corpus.revisions import Revisions
from textclf.datasets.blanks import BlankMeaning, settle_blanks
from textclf.datasets.intake import Corpus
from textclf.datasets.split import TEST
from textclf.errors import DataError

_TITLES = {"train": "training", "valid": "validation", "test": "test"}


def mend_spellings(relabelling: Relabelling, corpus: Corpus, layout: Layout | None) -> Relabelling:
    """Return the relabelling that also mends the corpus's names. A test part follows the others."""
    known: tuple[str, ...] = ()
    for end in dict.fromkeys([int((corpus.sources != TEST).sum()), len(corpus)]):
        uses = LabelUses.of(corpus.labels[:end])
        relabelling = relabelling.respelt(uses, known, layout)
        known = relabelling(sorted(uses.counts))
    return relabelling


def drop_rare(relabelling: Relabelling, corpus: Corpus, least: int) -> Relabelling:
    """Return the relabelling that also does what labels.min_count asks."""
    if least < 2:
        return relabelling.without_rare({}, least)
    labels = relabelling.with_parents().map(corpus.labels[corpus.sources != TEST])
    return relabelling.without_rare(LabelUses.of(labels).counts, least)


def find_unlabelled(
    corpus: Corpus,
    readers: Mapping[str, Reader | Revisions],
    relabelling: Relabelling,
    may_settle: bool,
) -> tuple[np.ndarray, BlankMeaning]:
    """Return bool[documents]: those whose blank labels, or `NA`, mean that nobody has given any."""
    is_missing, layout = corpus.labels.where(relabelling.is_missing), readers["train"].layout
    for part, rows in corpus.spans.items():
        check_blanks(readers[part].accounts, int(is_missing[rows].sum()), layout)
    typed, settled = layout.blank_labels if layout else None, BlankMeaning(None, [])
    if typed or not may_settle:
        return is_missing & (typed == UNLABELLED), settled
    is_blank, is_unlabelled = corpus.is_blank | is_missing, np.zeros(len(corpus), bool)
    says_none = ~corpus.labels.where(len) & ~is_blank
    for part, rows in corpus.spans.items():
        name, own_rows = readers[part].accounts[0][0].name, corpus.spool[rows]
        own = settle_blanks(name, is_blank[rows], says_none[rows], own_rows, settled.meaning)
        is_unlabelled[rows] = is_blank[rows] & (own.meaning == UNLABELLED)
        settled = BlankMeaning(settled.meaning or own.meaning, [*settled.notes, *own.notes])
    return is_unlabelled, settled


def drop_overlap(corpus: Corpus) -> tuple[Corpus, list[str]]:
    """Leave a document that several sources have in the last of them alone. Also return notes.

    If nothing is left of a ready-made validation part, one is split off as usual.
    """
    keys, spans, is_removed, notes = corpus.keys, corpus.spans, np.zeros(len(corpus), bool), []
    for number, (part, rows) in enumerate(spans.items()):
        for later in reversed(list(spans)[number + 1 :]):
            is_repeated = np.isin(keys[rows], keys[spans[later]]) & ~is_removed[rows]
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
    return corpus[~is_removed] if is_removed.any() else corpus, notes
