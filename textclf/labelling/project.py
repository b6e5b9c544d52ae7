"""The documents to label, the labels, and what has been decided."""

import math
import threading
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from textclf.config import Config, as_list
from textclf.corpus.documents import Document, Documents
from textclf.corpus.files import find_files
from textclf.corpus.label_files import read_descriptions, read_relabelling
from textclf.corpus.layout import UNLABELLED, Layout
from textclf.corpus.reader import Reader
from textclf.corpus.rejects import rejecting
from textclf.corpus.relabelling import LabelUses
from textclf.corpus.revisions import Revisions, holds_suggestions
from textclf.corpus.source import AS_WRITTEN
from textclf.corpus.tools.suggestions import CHOSEN, LABELLED_BY, MODEL_LABELS, UNTYPICAL
from textclf.datasets.settings import ShardSettings
from textclf.datasets.sources import open_readers, open_unlabelled
from textclf.errors import DataError
from textclf.evaluation.suggestion_files import Suggestion, own_cells
from textclf.labelling.decisions import DecisionFile, listed_labels, read_suggestions
from textclf.text.columns import Coded
from textclf.text.identity import text_keys
from textclf.text.texts import Texts, rebatch
from textclf.training.first_model import USES_OF_REMARKS, lacks_labels

SKIPPED = "skipped"  # the reason of such a row
_FROM_CORPUS = "labelled in the corpus"
_ORDER_STREAM = 6  # tells this use of the seed from the others


@dataclass
class Tally:
    """Counts of the decided documents, so that no request has to go through them all."""

    by_model: int = 0  # The others are of the documents that people have labelled.
    labelled: int = 0
    typical: int = 0
    with_labels: int = 0
    examples: Counter[str] = field(default_factory=Counter)  # by label
    texts: Counter[int] = field(default_factory=Counter)  # by key


class Project:
    """A document is known by its row. Hold the `lock` to look at `decisions` from several threads.

    cells: each document's other columns
    descriptions: of every label, blank where there is none
    """

    def __init__(
        self,
        documents: Documents,
        cells: list[dict[str, str]],
        layout: Layout | None,
        descriptions: dict[str, str],
        file: DecisionFile,
        seed: int,
    ) -> None:
        self.documents, self.cells, self.layout = documents, cells, layout
        self.descriptions, self.file = descriptions, file
        self.keys = np.concatenate(
            [*map(text_keys, [*rebatch([documents.texts])] or [documents.texts])]
        )
        # Each distinct text once, in the order in which they are drawn.
        firsts = np.unique(self.keys, return_index=True)[1]
        self.order = np.random.default_rng([seed, _ORDER_STREAM]).permutation(np.sort(firsts))
        self.decisions: dict[int, Suggestion] = {}
        self.waiting: list[int] = []  # rows of the file that nobody had checked, in its order
        self.tally = Tally()
        self.lock, self.changed = threading.RLock(), threading.Event()

    @classmethod
    def open(cls, config: Config, file: DecisionFile) -> Self:
        """Read the corpus and the earlier decisions. The corpus's own labels join those."""
        documents, cells, layout = _read_corpus(config)
        relabelling, given = read_relabelling(config.labels), LabelUses.of(documents.labels)
        described = read_descriptions((), config.labels.descriptions)
        relabelling = relabelling.respelt(given, list(described), layout)
        descriptions = {new: text for old, text in described.items() for new in relabelling([old])}
        for parent in relabelling.implied(descriptions):
            descriptions.pop(parent, None)
        is_labelled = documents.is_labelled & ~documents.labels.where(relabelling.is_missing)
        labels = relabelling.map(documents.labels)
        paths = [path for pattern in as_list(config.data.path) for path in find_files(pattern)]
        sheets = list(filter(holds_suggestions, paths[-1:]))
        for path in (*sheets, file.path):
            descriptions = listed_labels(path) | descriptions
        project = cls(documents, cells, layout, descriptions, file, config.seed)
        project._load()
        for path in sheets:
            project._add_waiting(read_suggestions(path))
        copies = {}
        for row, own in zip(np.flatnonzero(is_labelled).tolist(), labels[is_labelled], strict=True):
            earlier, reason = (
                project.decisions.get(row),
                CHOSEN if documents.is_suggested[row] else _FROM_CORPUS,
            )
            is_stale = (
                earlier and earlier.reason == _FROM_CORPUS and {*(earlier.labels or ())} != {*own}
            )
            if is_stale or project.labels_of(row) is None:
                copies[row] = project.decision(row, own, reason)
        if copies:
            project.save(copies)
        return project

    def labels_of(self, row: int) -> list[str] | None:
        """Return the labels that a person gave a document, if anyone has."""
        own = self.decisions.get(row)
        return own.labels if own and own.is_checked and not own.cells.get(LABELLED_BY) else None

    def answer_of(self, row: int) -> list[str] | None:
        """Return the labels that a language model gave a document, if one has."""
        if not (own := self.decisions.get(row)):
            return None
        if own.cells.get(LABELLED_BY):
            return own.labels
        return list(AS_WRITTEN.read(cell)) if (cell := own.cells.get(MODEL_LABELS)) else None

    def labelled_rows(self) -> list[int]:
        """Return the documents that people have labelled."""
        with self.lock:
            return [row for row in self.decisions if self.labels_of(row) is not None]

    def proposal_of(self, row: int) -> list[str] | None:
        """Return the labels that the file proposes for a document which waits to be checked."""
        own = self.decisions.get(row)
        return own.labels if own and _is_waiting(own) else None

    def is_typical(self, row: int) -> bool:
        """Tell a decided document that was not chosen for its text, and so can measure a model."""
        return not self.decisions[row].reason.startswith(UNTYPICAL)

    def decision(self, row: int, labels: Sequence[str], reason: str, **cells: str) -> Suggestion:
        """Return the file's row for a document with these labels. `cells` are further columns'."""
        earlier = self.decisions.get(row)
        own = {**(earlier.cells if earlier else {}), **self.cells[row], LABELLED_BY: "", **cells}
        id_, text = self.documents.ids[row], self.documents.texts[row]
        return Suggestion(id_, text, list(labels), reason, own, is_checked=True)

    def refresh(self) -> None:
        """Take in what another program, such as a spreadsheet, has changed in the file."""
        with self.lock:
            if self.file.has_changed and self.file.path.exists():
                self._load()

    def save(self, changes: Mapping[int, Suggestion | None]) -> None:
        """Put decisions on the disk, or take some back. If that fails, nothing has changed."""
        with self.lock:
            self.refresh()
            added = [own for row, own in changes.items() if own and row not in self.decisions]
            may_append = len(added) == len(changes) and not self.file.has_changed
            if may_append and self.file.try_to_append(added):
                self.decisions.update(zip(changes, added, strict=True))
            else:
                decisions = {row: own for row, own in {**self.decisions, **changes}.items() if own}
                self.file.write(decisions.values(), self.descriptions)
                self._count(changes, -1)
                self.decisions = decisions
            self._count(changes, 1)
            self._note_labels([own for own in changes.values() if own])

    def training_documents(self, without: Collection[int] = ()) -> Documents:
        """Return what people and language models have labelled, with the rows as ids."""
        with self.lock:
            rows = [
                row
                for row in sorted(self.decisions.keys() - {*without})
                if self.labels_of(row) is not None or self.answer_of(row) is not None
            ]
            labels, answers = list(map(self.labels_of, rows)), list(map(self.answer_of, rows))
            return Documents.of_texts(
                map(str, rows),
                self.documents.texts[np.array(rows, int)],
                labels=Coded.of(tuple(own or ()) for own in labels),
                model_labels=Coded.of(None if own is None else tuple(own) for own in answers),
                is_labelled=np.array([own is not None for own in labels], bool),
                is_suggested=np.array([not self.is_typical(row) for row in rows], bool),
            )

    def _load(self) -> None:
        """Find each row of the file among the documents. One that the corpus lacks joins them."""
        stored, decisions = self.file.read(), dict[int, Suggestion]()
        keys = text_keys(Texts.of([own.text for own in stored])).tolist()
        by_key: dict[int, list[int]] = {}
        for row in np.flatnonzero(np.isin(self.keys, np.array(keys, np.uint64))).tolist():
            by_key.setdefault(int(self.keys[row]), []).append(row)
        strangers: list[Suggestion] = []
        for own, key in zip(stored, keys, strict=True):
            free = [row for row in by_key.get(key, ()) if row not in decisions]
            same = next((row for row in free if self.documents.ids[row] == own.id), None)
            row = same if same is not None else next(iter(free), len(self.keys) + len(strangers))
            strangers += [own] * (row >= len(self.keys))
            decisions[row] = own
        if strangers:
            features = list(self.documents.texts.cells)
            more = Documents.of(
                [
                    Document(s.id, s.text, cells={n: s.cells.get(n, "") for n in features})
                    for s in strangers
                ]
            )
            self.documents = Documents.concat([self.documents, more])
            self.cells += [{} for _ in strangers]
            self.keys = np.append(self.keys, text_keys(more.texts))
        self.decisions, self.tally = decisions, Tally()
        self._count(decisions, 1)
        self._note_labels(stored)
        self.waiting = [row for row, own in decisions.items() if _is_waiting(own)]

    def _add_waiting(self, rows: list[Suggestion]) -> None:
        """Copy another file's unchecked suggestions into this one, unless it has them."""
        known = {(own.id, own.text) for own in self.decisions.values()}
        if new := [own for own in rows if _is_waiting(own) and (own.id, own.text) not in known]:
            self.file.write([*self.decisions.values(), *new], self.descriptions)
            self._load()

    def _count(self, rows: Iterable[int], step: int) -> None:
        """Add the present decisions on some rows to the tally, or with -1 take them out."""
        tally = self.tally
        for row in rows:
            if (labels := self.labels_of(row)) is not None:
                tally.labelled += step
                tally.typical += step * self.is_typical(row)
                tally.with_labels += step * bool(labels)
                tally.examples.update(dict.fromkeys(labels, step))
                tally.texts[int(self.keys[row])] += step
            elif own := self.decisions.get(row):
                tally.by_model += step * own.is_checked

    def _note_labels(self, decisions: Sequence[Suggestion]) -> None:
        """Know the labels that some decisions bring, and wake whatever learns from them."""
        names = (
            name
            for own in decisions
            if own.is_checked or _is_waiting(own)
            for name in own.labels or ()
        )
        if new := {name: "" for name in names if name not in self.descriptions}:
            self.descriptions = self.descriptions | new
        self.changed.set()


def _is_waiting(row: Suggestion) -> bool:
    return not (row.is_checked or row.reason == SKIPPED or row.cells.get(LABELLED_BY))


def _read_corpus(config: Config) -> tuple[Documents, list[dict[str, str]], Layout | None]:
    """Return the documents that have a text, their other columns, and the first file's layout."""
    data, readers = config.data, list[tuple[Reader | Revisions, bool]]()
    most_uses = math.inf if config.labels.descriptions else USES_OF_REMARKS
    if data.path and not lacks_labels(config, most_uses):
        keys = {"data.blank_labels": data.blank_labels or UNLABELLED}
        readers.append((open_readers(ShardSettings.of(config.with_keys(keys)))["train"], True))
    for pattern in as_list(data.path if not readers else None) + as_list(data.unlabelled_path):
        related = readers[0][0].layout if readers else None
        readers.append((open_unlabelled(find_files(pattern), data, related), False))
    batches, cells = [Documents.of([])], []
    with rejecting(data.rejects) as reject:
        for reader, has_labels in readers:
            for batch in reader.batches(reject, keeps_own_rows=True):
                batch = batch[batch.sizes > 0]
                layout = reader.layout
                if layout and not (
                    has_labels or data.label_column
                ):  # A guess found no labels there.
                    layout = replace(layout, labels=[])
                cells += [own_cells(document, layout) for document in batch]
                no_rows = np.empty(len(batch), object)
                batches.append(
                    replace(batch, own_rows=no_rows, is_labelled=batch.is_labelled & has_labels)
                )
    if readers and not cells:
        raise DataError("There is no text to label. Check data.path and data.text_column.")
    return Documents.concat(batches), cells, readers[0][0].layout if readers else None
