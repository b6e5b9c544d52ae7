"""Another model's predictions, lined up with the documents that they are for."""

import re
import tempfile
from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Sequence
from heapq import nlargest
from itertools import islice

import numpy as np
import orjson
from scipy import sparse

from textclf.config import Config
from textclf.corpus.document import Document, cells_of
from textclf.corpus.files import find_files
from textclf.corpus.identity import document_key, document_keys, text_key
from textclf.corpus.layout import Layout
from textclf.corpus.relabelling import LabelUses, Relabelling
from textclf.errors import DataError
from textclf.evaluation.labelled import Labelled
from textclf.evaluation.prediction_reader import read_predictions
from textclf.scoring.metrics import Outcome
from textclf.scoring.scores import FEW_LABELS, Scores, label_matrix, labels_to_keep
from textclf.system import log

_ROWS_AT_ONCE = 4096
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
_SHUFFLES, _MOST_CHECKED = 200, 5000
# Standard deviations above the agreement of shuffled rows: what a right pairing must show, and
# what perfect predictions must be able to show for the check to mean anything.
_SHOWN, _POSSIBLE = 4, 7


class Predictions:
    """Reads the file once. Its rows wait on disk, and only their ids and keys stay in memory."""

    def __init__(self, config: Config, like: Layout | None) -> None:
        self.name = config.predictions or ""
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._offsets: list[int] = []
        self._ids: list[str | None] = []
        self._text_keys: list[int | None] = []
        self._has_cells = False  # Its texts come with their feature columns.
        self._relabelling = Relabelling()
        self.labels: set[str] = set()
        self.notes: list[str] = []
        threshold = config.threshold.value
        for path in find_files(self.name, "predictions"):
            for id_, text, chosen, scores in read_predictions(
                path, config.data.label_separator, like
            ):
                if chosen is None and threshold is None:
                    self.notes = [_UNTUNED]
                if chosen is None or (scores and threshold is not None):
                    least = _THRESHOLD if threshold is None else threshold
                    chosen = [name for name, score in scores.items() if score >= least]
                self.labels.update(chosen, scores)
                self._ids.append(id_)
                self._text_keys.append(None if text is None else document_key(text))
                self._has_cells |= bool(cells_of(text or ""))
                self._offsets.append(self._file.tell())
                self._file.write(orjson.dumps([chosen, dict.fromkeys(chosen, 1) | scores]) + b"\n")

    def close(self) -> None:
        """Delete the rows on disk."""
        self._file.close()

    def relabel(self, relabelling: Relabelling, known: Sequence[str]) -> None:
        """Have the predicted labels become what the given ones became, spelt as the `known`."""
        uses = LabelUses(Counter(self.labels), set())
        self._relabelling = relabelling.respelt(uses, known, layout=None)
        self.labels = set(self._relabelling(self.labels))

    def coverage(self, labelled: Labelled) -> float:
        """Return the share of the documents that have a prediction."""
        return max(
            float(np.mean(rows >= 0)) for rows in (self._by_text(labelled), self._by_id(labelled))
        )

    def outcome(
        self, labelled: Labelled, labels: list[str], truth: sparse.csr_array
    ) -> tuple[Outcome, Counter[str]]:
        """Return the outcome, and the counts of chosen labels that are not among `labels`."""
        columns = set(labels)
        rows = self._paired(labelled, labels, truth)
        if (spare := len(self._ids) - len(set(rows.tolist()))) > 0:
            log.warn(f"{spare:,} rows of {self.name} match no document that is scored.")
        kept = labels_to_keep(np.diff(truth.indptr))
        choices, blocks, most = [], [], len(labels) if len(labels) <= FEW_LABELS else kept
        for first in range(0, len(rows), _ROWS_AT_ONCE):
            some = list(map(self._row, rows[first : first + _ROWS_AT_ONCE]))
            known = [
                nlargest(most, (n for n in own if n in columns), own.__getitem__) for _, own in some
            ]
            values = [own[n] for (_, own), names in zip(some, known, strict=True) for n in names]
            block, _ = label_matrix(known, labels)
            block.data = np.array(values, np.float32)
            blocks.append(block)
            choices += [chosen for chosen, _ in some]
        if self._relabelling.has_hierarchy and not self._relabelling.adds_parents:
            choices = list(map(self._without_implied, choices, labelled.documents()))
        chosen, unknown = label_matrix(choices, labels)
        scores = Scores.of_matrix(sparse.vstack(blocks, "csr"))
        return Outcome.of(scores, chosen, truth), unknown

    def _without_implied(self, chosen: Sequence[str], document: Document) -> list[str]:
        """Drop the parents that only follow from chosen labels, and that nobody gave either."""
        implied = self._relabelling.implied(chosen) - {*document.labels}
        return [name for name in chosen if name not in implied]

    def _row(self, number: int) -> tuple[Sequence[str], dict[str, float]]:
        """Return one row's labels and scores. Labels that become one keep their best score."""
        self._file.seek(self._offsets[number])
        chosen, scores = orjson.loads(self._file.readline())
        if not self._relabelling.changes_anything:
            return chosen, scores
        rising = sorted(scores, key=scores.__getitem__)
        by_label = {label: scores[name] for name in rising for label in self._relabelling([name])}
        return self._relabelling(chosen), by_label

    def _paired(self, labelled: Labelled, labels: list[str], truth: sparse.csr_array) -> np.ndarray:
        """Return int[documents], each one's row: by its text, or else by a trustworthy id."""
        if ((rows := self._by_text(labelled)) >= 0).all():
            return rows
        has_texts = (rows >= 0).any()
        if None in self._ids and not has_texts:
            raise DataError(
                f"{self.name} has neither ids nor texts, so nothing shows which document each row "
                f"is for. {_GIVE_TEXTS}"
            )
        own_ids = [id_ for id_ in self._ids if id_ is not None]
        if not (has_texts and (not own_ids or are_places(own_ids))):
            rows = self._by_id(labelled)
            self._check_repeats(labelled)
        if (rows < 0).any():
            lacking = next(islice(labelled.documents(), int(rows.argmin()), None))
            raise DataError(
                f"{self.name} has no prediction for {(rows < 0).sum():,} of the {len(rows):,} "
                f"documents, such as id {lacking.id!r}; its own first id is "
                f"{next(iter(self._ids), None)!r}. Predict them all with input=FILE, or name "
                "the labelled file that the predictions are for with data.path=FILE."
            )
        is_by_name = labelled.is_from_shards and not own_ids[0].isdecimal()
        if are_places(own_ids) and not is_by_name:
            self._check_places(rows, labelled, labels, truth)
        return rows

    def _check_repeats(self, labelled: Labelled) -> None:
        """Refuse ids that several rows share, unless both files have those rows in one order."""
        ours = [document.id for document in labelled.documents()]
        counts = Counter(ours) | Counter(self._ids)
        repeated = {id_ for id_ in {*ours} & {*self._ids} if counts[id_] > 1}
        if [i for i in ours if i in repeated] != [i for i in self._ids if i in repeated]:
            raise DataError(
                f"Several rows have the id {min(map(str, repeated))!r}, so nothing shows which "
                f"document each row of {self.name} is for. {_GIVE_TEXTS}"
            )

    def _check_places(
        self, rows: np.ndarray, labelled: Labelled, labels: list[str], truth: sparse.csr_array
    ) -> None:
        """Refuse rows' numbers that pair no better than chance, or worse than the files' order."""

        def best(some: np.ndarray) -> sparse.csr_array:
            found = map(self._row, some)
            tops = (chosen or nlargest(1, scores, scores.__getitem__) for chosen, scores in found)
            return label_matrix(tops, labels)[0]

        predicted, ids = best(rows), labelled.source_ids()
        is_doubtful = could_be_shuffled(predicted, truth)
        if len(ids) == len(self._ids):
            in_order = _lined_up([document.id for document in labelled.documents()], ids)
            is_doubtful |= agreement(best(in_order), truth) > agreement(predicted, truth)
        if is_doubtful:
            raise DataError(
                f"The ids of {self.name} only number its rows, and do not seem to mean the same "
                f"documents in {labelled.name}. Was one of them sorted? {_GIVE_TEXTS}"
            )

    def _by_text(self, labelled: Labelled) -> np.ndarray:
        """Return each document's row with the same text, or -1. Copies may share a row."""
        keys = document_keys(labelled.documents()).tolist()
        if not self._has_cells:  # A text that stands in several documents tells none of them.
            texts = [text_key(document.text) for document in labelled.documents()]
            uses = Counter(text for text, _ in set(zip(texts, keys, strict=True)))
            keys = [text if uses[text] == 1 else -1 for text in texts]
        any_row = {key: row for row, key in enumerate(self._text_keys)}
        rows = _lined_up(keys, self._text_keys)
        return np.where(rows >= 0, rows, [any_row.get(key, -1) for key in keys])

    def _by_id(self, labelled: Labelled) -> np.ndarray:
        """Return each document's row with its id, as the predictions spell that, or -1."""
        aliases = id_aliases(labelled.source_ids(), [id_ for id_ in self._ids if id_ is not None])
        return _lined_up([aliases.get(d.id, d.id) for d in labelled.documents()], self._ids)


def _lined_up(ours: Sequence[Hashable], theirs: Sequence[Hashable]) -> np.ndarray:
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


def are_places(ids: Sequence[str]) -> bool:
    """Tell ids that only say where a row stood, and that mean another row once a file is sorted."""
    return _are_generated(ids) or set(ids) == set(map(str, range(1, len(ids) + 1)))


def agreement(predicted: sparse.csr_array, truth: sparse.csr_array) -> float:
    """Sum the scores of the true labels. Both are [documents, labels]."""
    return float((predicted * truth).sum())


def could_be_shuffled(predicted: sparse.csr_array, truth: sparse.csr_array) -> bool:
    """Tell predictions that differ from row to row, and fit their rows no better than others."""
    stride = -(-truth.shape[0] // _MOST_CHECKED)
    predicted, truth = predicted[::stride], truth[::stride]
    lead = _lead_over_chance(predicted, truth)
    return (
        lead is not None and lead < _SHOWN and (_lead_over_chance(truth, truth) or 0) >= _POSSIBLE
    )


def _lead_over_chance(predicted: sparse.csr_array, truth: sparse.csr_array) -> float | None:
    """Return it in standard deviations, or None if the order of the rows makes no difference."""
    rng = np.random.default_rng(0)
    orders = (rng.permutation(truth.shape[0]) for _ in range(_SHUFFLES))
    by_chance = np.array([agreement(predicted, truth[order]) for order in orders])
    if np.allclose(by_chance, by_chance[0]):
        return None
    return float((agreement(predicted, truth) - by_chance.mean()) / by_chance.std())


def _are_generated(ids: Sequence[str]) -> bool:
    return all(map(_FILE_AND_ROW.fullmatch, ids))


def _without_folders(id_: str) -> str:
    """Drop the folders that tell files of one name apart where those are read together."""
    return id_.rpartition("/")[2]
