"""A corpus in several files, where a later label for a document replaces the earlier."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from textclf.config import DataConfig
from textclf.corpus.corrections import (
    Correction,
    Corrections,
    Pairing,
    correct_labels,
    matched_rows,
)
from textclf.corpus.documents import Documents
from textclf.corpus.formats import open_table
from textclf.corpus.layout import Layout
from textclf.corpus.reader import Reader
from textclf.corpus.rejects import Reject, pass_over, stop
from textclf.corpus.source import Account, SplitColumn, count_kinds, located
from textclf.corpus.tools.suggestions import is_suggestion
from textclf.errors import DataError
from textclf.system import log
from textclf.text.identity import document_keys

REPLACED = "replaced by a later file"
_CORRECTING = "taken as corrections of a ready-made part"
_BLANK_AGAIN = "unlabelled repeats of an earlier row"
_IDS_NAMED = 5


class Revisions:
    """Reads groups of files in order, as one corpus. It is used as a `Reader` is.

    `corrections` says when a later document is an earlier one again.
    """

    def __init__(
        self,
        groups: Sequence[Sequence[Path]],
        config: DataConfig,
        related: Layout | None = None,
        split_column: SplitColumn | None = None,
        names: Mapping[Path, str] | None = None,
    ) -> None:
        self._groups, self._config, self._related = groups, config, related
        self._split_column, self._names = split_column, names
        self._first = self._open(groups[0], related)
        self.counts: Counter[str] = Counter()
        self.accounts: list[tuple[Path, Account]] = []  # as `Reader` has them
        self.notes: list[str] = []
        self._ready_made: dict[str, list[Pairing]] = {}  # by part, one for each later group

    @property
    def layout(self) -> Layout | None:
        """That of the first file."""
        return self._first.layout

    @cached_property
    def _later(self) -> list[Corrections]:
        return [self._index(files, is_labelled=True) for files in self._groups[1:]]

    def keep_apart(self, part: str, batches: Callable[[], Iterable[Documents]]) -> None:
        """Have later rows about a ready-made part go to `correct`, and not into the corpus."""
        self._ready_made[part] = [later.pair(batches()) for later in self._later]

    def correct(self, part: str, batches: Iterable[Documents]) -> Iterator[Documents]:
        """Yield a ready-made part with the labels that later files gave."""
        for batch in batches:
            yield correct_labels(
                batch, _find(batch, zip(self._later, self._ready_made[part], strict=True))
            )

    def batches(self, reject: Reject = stop, keeps_own_rows: bool = False) -> Iterator[Documents]:
        """Yield every document that stands, labelled or not."""
        # For each group, the later ones with how they meet it.
        rivals = [
            [(later, later.pair(self._read_ahead(files))) for later in self._later[number:]]
            for number, files in enumerate(self._groups)
        ]
        blank = [self._index(files, is_labelled=False) for files in self._groups[1:]]
        known: dict[int, bool] = {}  # whether a document that comes again blank has labels
        relabelled: set[str] = set()  # the ids of the later rows that replace labels
        for number, files in enumerate(self._groups):
            reader = self._open(files, self.layout) if number else self._first
            pairings = (own[number - 1] for own in self._ready_made.values() if number)
            apart, earlier = set().union(*map(matched_rows, pairings)), dict(known)
            strangers: list[str] = []
            ignored: list[str] = []
            for batch in reader.batches(reject, keeps_own_rows):
                keys, found = document_keys(batch.texts).tolist(), _find(batch, rivals[number])
                relabelled.update(row.id for n, row in found.items() if batch.is_labelled[n])
                fates = {
                    REPLACED: np.isin(np.arange(len(batch)), list(found)),
                    _CORRECTING: batch.is_labelled
                    & [own in apart for own in zip(batch.ids, keys, strict=True)],
                    _BLANK_AGAIN: ~(batch.is_labelled | batch.is_model_labelled)
                    & [key in earlier for key in keys],
                }
                stays = _count_out(reader, batch, fates)
                had_labels = np.array([earlier.get(key, False) for key in keys])
                ignored += batch.ids[fates[_BLANK_AGAIN] & batch.is_blank & had_labels]
                has_id = np.any([later.has_ids(batch) for later, _ in rivals[number]], axis=0)
                strangers += batch.ids[stays & has_id]
                comes_again = np.any([each.has_content(batch) for each in blank[number:]], axis=0)
                known |= {
                    keys[n]: batch.is_labelled[n] for n in np.flatnonzero(stays & comes_again)
                }
                # What was labelled before is as typical as it was, whoever chose it since.
                is_hard = batch.is_suggested & [id_ not in relabelled for id_ in batch.ids]
                yield replace(batch, is_suggested=is_hard)[stays]
            self.counts.update(reader.counts)
            self.accounts += reader.accounts
            self.notes += [*reader.notes, *_notes(files[0], strangers, ignored)]
        for fate in (REPLACED, _CORRECTING):
            if self.counts[fate]:
                log.info(f"{self.counts[fate]:,} documents were {fate}.")

    def _open(self, files: Sequence[Path], related: Layout | None) -> Reader:
        return open_labelled(files, self._config, related, self._split_column, self._names)

    def _read_ahead(self, files: Sequence[Path]) -> Iterator[Documents]:
        with log.quiet():
            related = self._related if files is self._groups[0] else self.layout
            yield from self._open(files, related).batches(pass_over)

    def _index(self, files: Sequence[Path], is_labelled: bool) -> Corrections:
        return Corrections(own[own.is_labelled == is_labelled] for own in self._read_ahead(files))


def _find(batch: Documents, files: Iterable[tuple[Corrections, Pairing]]) -> dict[int, Correction]:
    """Return the row of the last of some files that stands for each document, by its place."""
    return {n: row for later, pairing in files for n, row in later.find(batch, pairing).items()}


def _count_out(reader: Reader, batch: Documents, fates: Mapping[str, np.ndarray]) -> np.ndarray:
    """Account for the documents that meet any fate, and narrow each to those that met no earlier.

    Returns bool[documents], the others.
    """
    stays = np.ones(len(batch), bool)
    for fate, rows in fates.items():
        rows &= stays
        stays &= ~rows
        if count := int(rows.sum()):
            reader.counts.subtract(count_kinds(batch[rows]))
            reader.counts[fate] += count
            reader.findings.account.blank -= int((batch.is_blank & batch.is_labelled)[rows].sum())
    return stays


def _notes(path: Path, strangers: list[str], ignored: list[str]) -> Iterator[str]:
    if strangers:
        yield (
            f"{len(strangers):,} ids of {path} come again in a later file with another text: "
            f"{log.some(strangers, _IDS_NAMED)}. Both documents of each are kept. If the "
            "later one is a correction, remove the earlier."
        )
    if ignored:
        yield (
            f"{len(ignored):,} rows of {path} are blank, so their earlier labels stand: "
            f"{log.some(ignored, _IDS_NAMED)}. To take all labels away, write [] in the cell."
        )


def open_labelled(
    files: Sequence[Path],
    config: DataConfig,
    related: Layout | None,
    split_column: SplitColumn | None,
    names: Mapping[Path, str] | None,
) -> Reader:
    """Open labelled files. The keys that describe the user's own do not hold for suggestions."""
    if holds_suggestions(files[0]):
        kept = config.model_dump(include={"blank_labels", "rejects", "feature_columns"})
        config, split_column = DataConfig(**kept), None
    return Reader(files, config, True, related, split_column, names)


def holds_suggestions(path: Path) -> bool:
    """Tell a file that `suggest` wrote, whether or not it has been corrected."""
    with suppress(DataError), located(path):
        first = next(open_table(path, DataConfig()).rows, None)
        return first is not None and not first.fault and is_suggestion(first.cells)
    return False
