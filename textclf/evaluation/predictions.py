"""Another model's predictions, lined up with the documents that they are for."""

import re
from array import array
from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterable, Sequence
from itertools import count

import numpy as np
from scipy import sparse

from textclf.config import Config
from textclf.corpus.files import find_files
from textclf.corpus.layout import Layout
from textclf.corpus.relabelling import LabelUses, Relabelling
from textclf.datasets.dataset import Dataset
from textclf.errors import DataError
from textclf.evaluation.labelled import LabelledDocuments
from textclf.evaluation.prediction_reader import read_predictions
from textclf.scoring.metrics import Outcome
from textclf.scoring.scores import (
    FEW_LABELS,
    RankedLabels,
    Scores,
    coordinates,
    label_matrix,
    labels_to_keep,
)
from textclf.system import log
from textclf.text.columns import Coded, ranges
from textclf.text.identity import document_key, document_keys, text_keys

_LEAST_SCORE = 1e-6
_THRESHOLD = 0.5  # for a file that has scores alone
_UNTUNED = (
    f"The predictions have only scores, and were cut at {_THRESHOLD}, which may not suit them. "
    "Compare average precision, or give the file a column of labels."
)
_GIVE_TEXTS = (
    "Give the predictions a column with each document's text, which predict does with "
    "keep_columns=true, or give both files a column named id with ids of their own."
)
_FILE_AND_ROW = re.compile(r".+:\d+")
# Standard deviations above the agreement of shuffled rows: what a right pairing must show, and
# what perfect predictions must be able to show for the check to mean anything.
_SHOWN, _POSSIBLE = 4, 7


class Predictions:
    """A file's rows as columns, in which the labels have the names that the file gives them."""

    def __init__(self, config: Config, related: Layout | None) -> None:
        self.name, self.notes = config.predictions or "", list[str]()
        self._ids: list[str | None] = []
        self._keys: list[int | None] = []  # of the texts
        self._has_cells = False  # Its texts come with their feature columns.
        self._relabelling, threshold = Relabelling(), config.threshold.value
        self._numbers = defaultdict[str, int](count().__next__)  # of the names in `_scores`
        choices, labels, values, ends = [], array("i"), array("f"), [0]
        for path in find_files(self.name, "predictions"):
            for row in read_predictions(path, config.data.label_separator, related):
                chosen = row.labels
                if chosen is None and threshold is None:
                    self.notes = [_UNTUNED]
                if chosen is None or (row.scores and threshold is not None):
                    least = _THRESHOLD if threshold is None else threshold
                    chosen = [name for name, score in row.scores.items() if score >= least]
                scores = dict.fromkeys(chosen, 1.0) | row.scores
                choices.append(tuple(chosen))
                labels.extend(map(self._numbers.__getitem__, scores))
                values.extend(scores.values())
                ends.append(len(labels))
                self._ids.append(row.id)
                self._keys.append(None if row.text is None else document_key(row.text, row.cells))
                self._has_cells |= bool(row.cells)
        self._chosen, self.labels = Coded.of(choices), set(self._numbers)
        self._scores = sparse.csr_array((values, labels, ends), (len(choices), len(self.labels)))

    def relabel(self, relabelling: Relabelling, known: Sequence[str]) -> None:
        """Have the predicted labels become what the given ones became, spelt as the `known`."""
        uses = LabelUses(Counter(self.labels), set())
        self._relabelling = relabelling.respelt(uses, known, layout=None)
        self.labels = set(self._relabelling(self.labels))

    def coverage(self, labelled: LabelledDocuments) -> float:
        """Return the share of the documents that have a prediction."""
        return max(
            float(np.mean(rows >= 0)) for rows in (self._by_text(labelled), self._by_id(labelled))
        )

    def outcome(
        self, labelled: LabelledDocuments, labels: list[str], truth: sparse.csr_array
    ) -> tuple[Outcome, Counter[str]]:
        """Return the outcome, and the counts of chosen labels that are not among `labels`."""
        rows, by_row_number = self._pair(labelled)
        if (spare := len(self._ids) - len(set(rows.tolist()))) > 0:
            log.warn(f"{spare:,} rows of {self.name} match no document that is scored.")
        choices: Iterable[Sequence[str]] = self._relabelling.map(self._chosen[rows])
        if self._relabelling.has_hierarchy and not self._relabelling.adds_parents:
            choices = map(self._without_implied, choices, labelled.labels)
        (chosen, unknown), scores = (
            label_matrix(choices, labels),
            self._scores_of(rows, labels, truth),
        )
        if by_row_number and is_no_better_than_chance(chosen, scores, truth):
            raise DataError(
                f"The ids of {self.name} only number its rows, and do not seem to mean the same "
                f"documents in {labelled.name}. Was one of them sorted? {_GIVE_TEXTS}"
            )
        return Outcome.of(scores, chosen, truth), unknown

    def _scores_of(self, rows: np.ndarray, labels: list[str], truth: sparse.csr_array) -> Scores:
        """Return some rows' scores. Labels that become one keep their best score."""
        targets, _ = label_matrix((self._relabelling([name]) for name in self._numbers), labels)
        own, sizes = self._scores[rows], np.diff(targets.indptr)
        sources = np.repeat(np.arange(own.nnz), sizes[own.indices])
        columns = targets.indices[ranges(targets.indptr[own.indices], sizes[own.indices])]
        found = RankedLabels(coordinates(own)[0][sources], columns, own.data[sources], len(rows))
        best = found.take(np.lexsort((-found.scores, found.rows))).without_repeats()
        if len(labels) > FEW_LABELS:
            places = np.arange(len(best.rows)) - best.offsets[best.rows]
            best = best.take(places < labels_to_keep(np.diff(truth.indptr)))
        entries = best.scores, best.labels, best.offsets
        return Scores.of_matrix(sparse.csr_array(entries, (len(rows), len(labels))))

    def _without_implied(self, chosen: Sequence[str], given: Sequence[str]) -> list[str]:
        """Drop the parents that only follow from chosen labels, and that nobody gave either."""
        implied = self._relabelling.implied(chosen) - {*given}
        return [name for name in chosen if name not in implied]

    def _pair(self, labelled: LabelledDocuments) -> tuple[np.ndarray, bool]:
        """Return each document's row, by its text or else its id, and whether ids number rows."""
        if ((rows := self._by_text(labelled)) >= 0).all():
            return rows, False
        has_texts, ours = (rows >= 0).any(), labelled.documents.ids()
        if None in self._ids and not has_texts:
            raise DataError(
                f"{self.name} has neither ids nor texts, so nothing shows which document each row "
                f"is for. {_GIVE_TEXTS}"
            )
        theirs = [id_ for id_ in self._ids if id_ is not None]
        if not (has_texts and are_row_numbers(theirs)):
            rows = self._by_id(labelled)
            self._check_repeats(ours)
        if (rows < 0).any():
            raise DataError(
                f"{self.name} has no prediction for {(rows < 0).sum():,} of the {len(rows):,} "
                f"documents, such as id {ours[rows.argmin()]!r}; its own first id is "
                f"{next(iter(self._ids), None)!r}. Predict them all with input=FILE, or name "
                "the labelled file that the predictions are for with data.path=FILE."
            )
        # The ids that shards were given cannot have moved since.
        is_by_name = isinstance(labelled.documents, Dataset) and not theirs[0].isdecimal()
        return rows, are_row_numbers(theirs) and not is_by_name

    def _check_repeats(self, ours: list[str]) -> None:
        """Refuse ids that several rows share, unless both files have those rows in one order."""
        counts = Counter(ours) | Counter(self._ids)
        repeated = {id_ for id_ in {*ours} & {*self._ids} if counts[id_] > 1}
        if [i for i in ours if i in repeated] != [i for i in self._ids if i in repeated]:
            raise DataError(
                f"Several rows have the id {min(map(str, repeated))!r}, so nothing shows which "
                f"document each row of {self.name} is for. {_GIVE_TEXTS}"
            )

    def _by_text(self, labelled: LabelledDocuments) -> np.ndarray:
        """Return each document's row with the same text, or -1. Copies may share a row."""
        if self._keys.count(None) == len(self._keys):
            return np.full(len(labelled), -1)
        both = labelled.column(lambda d: np.stack([document_keys(d.texts), text_keys(d.texts)], 1))
        keys, texts = both.T.tolist()
        if not self._has_cells:  # A text that stands in several documents tells none of them.
            uses = Counter(text for text, _ in set(zip(texts, keys, strict=True)))
            keys = [text if uses[text] == 1 else -1 for text in texts]
        any_row = {key: row for row, key in enumerate(self._keys)}
        rows = _find_places(keys, self._keys)
        return np.where(rows >= 0, rows, [any_row.get(key, -1) for key in keys])

    def _by_id(self, labelled: LabelledDocuments) -> np.ndarray:
        """Return each document's row with its id, as the predictions spell that, or -1."""
        aliases = id_aliases(labelled.source.ids(), [id_ for id_ in self._ids if id_ is not None])
        return _find_places([aliases.get(id_, id_) for id_ in labelled.documents.ids()], self._ids)


def _find_places(ours: Sequence[Hashable], theirs: Sequence[Hashable]) -> np.ndarray:
    """Return each of our marks' place among theirs, in order among equal ones, or else -1."""
    waiting: defaultdict[Hashable, deque[int]] = defaultdict(deque)
    for place, mark in enumerate(theirs):
        waiting[mark].append(place)
    return np.array([waiting[mark].popleft() if waiting[mark] else -1 for mark in ours], int)


def id_aliases(ours: Sequence[str], theirs: Sequence[str]) -> dict[str, str]:
    """Return the prediction's id for each document's, or nothing where ids match as they are.

    ours: the ids of all documents of some files, in order
    theirs: the ids of the predictions, in order

    Standard input, other programs and version 1 of the shards count documents from 1. That is
    trusted only where both sides have equally many, since a count may have left rows out.
    """
    if not set(ours).isdisjoint(theirs):
        return {}
    counted = [str(number) for number in range(1, len(ours) + 1)]
    if _are_generated(ours) and _are_generated(theirs):
        by_name = {_without_folders(id_): id_ for id_ in theirs}
        if len(by_name) == len(theirs) and len(set(map(_without_folders, ours))) == len(ours):
            return {id_: by_name.get(_without_folders(id_), id_) for id_ in ours}
    elif len(ours) == len(theirs):
        if _are_generated(ours) and set(theirs) == set(counted):
            return dict(zip(ours, counted, strict=True))
        if _are_generated(theirs) and list(ours) == counted:
            return dict(zip(ours, theirs, strict=True))
    return {}


def are_row_numbers(ids: Sequence[str]) -> bool:
    """Tell ids that only say where a row stood, and that mean another row once a file is sorted."""
    return _are_generated(ids) or set(ids) == set(map(str, range(1, len(ids) + 1)))


def is_no_better_than_chance(
    chosen: sparse.csr_array, scores: Scores, truth: sparse.csr_array
) -> bool:
    """Tell predictions that differ from row to row, and fit their rows no better than others."""
    is_best = scores.values == scores.values.max(axis=1, keepdims=True, initial=_LEAST_SCORE)
    guesses = chosen + scores.matrix(is_best & (np.diff(chosen.indptr) == 0)[:, None])
    return (
        _lead_over_chance(guesses, truth) < _SHOWN and _lead_over_chance(truth, truth) >= _POSSIBLE
    )


def _lead_over_chance(guesses: sparse.csr_array, truth: sparse.csr_array) -> float:
    """Return the hits above those of shuffled rows in standard deviations, or NaN if none vary."""
    guessed, given, rows = guesses.mean(axis=0), truth.mean(axis=0), truth.shape[0]
    variance = rows * (guessed * (1 - guessed)) @ (given * (1 - given))
    lead = (guesses * truth).sum() - rows * guessed @ given
    return float(lead / np.sqrt(variance)) if variance > _LEAST_SCORE else np.nan


def _are_generated(ids: Sequence[str]) -> bool:
    return all(map(_FILE_AND_ROW.fullmatch, ids))


def _without_folders(id_: str) -> str:
    """Drop the folders that tell files of one name apart where those are read together."""
    return id_.rpartition("/")[2]
