"""Another model's predictions, lined up with the documents that they are for."""

import tempfile
from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from heapq import nlargest
from itertools import islice

import numpy as np
import orjson
from scipy import sparse

from textclf.config import Config
from textclf.corpus.files import find_files
from textclf.corpus.identity import text_key, text_keys
from textclf.corpus.layout import Layout
from textclf.corpus.relabelling import Relabelling
from textclf.corpus.spellings import LabelUses
from textclf.errors import DataError
from textclf.evaluation.labelled import Labelled
from textclf.evaluation.pairing import agreement, are_places, could_be_shuffled, id_aliases
from textclf.evaluation.prediction_reader import read_predictions
from textclf.scoring.outcome import Outcome, label_matrix
from textclf.scoring.scores import Scores
from textclf.system import console

_THRESHOLD = 0.5  # for a file that has scores alone
_UNTUNED = (
    f"The predictions have only scores, and were cut at {_THRESHOLD}, which may not suit them. "
    "Compare average precision, or give the file a column of labels."
)


_GIVE_TEXTS = (
    "Give the predictions a column with each document's text, which predict does with "
    "keep_columns=true, or give both files a column named id with ids of their own."
)


class Predictions:
    """Reads the file once. Its rows wait on disk, and only their ids and keys stay in memory."""

    def __init__(self, config: Config, like: Layout | None) -> None:
        self.name = config.predictions or ""
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._offsets: list[int] = []
        self._ids: list[str | None] = []
        self._text_keys: list[int | None] = []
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
                self._text_keys.append(None if text is None else text_key(text))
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

    @contextmanager
    def outcome(
        self, labelled: Labelled, labels: list[str], truth: sparse.csr_array
    ) -> Iterator[tuple[Outcome, Counter[str]]]:
        """Yield the outcome, and the counts of chosen labels that are not among `labels`."""
        columns = {name: number for number, name in enumerate(labels)}
        rows = self._paired(labelled, labels, truth)
        if (spare := len(self._ids) - len(set(rows.tolist()))) > 0:
            console.warn(f"{spare:,} rows of {self.name} match no document that is scored.")
        with Scores(len(labels)) as scores:

            def chosen_labels() -> Iterator[Sequence[str]]:
                for chosen, by_label in map(self._row, rows):
                    row = np.zeros((1, len(labels)), np.float32)
                    for name in by_label.keys() & columns.keys():
                        row[0, columns[name]] = by_label[name]
                    scores.append(row)
                    yield chosen

            choice, unknown = label_matrix(chosen_labels(), labels)
            yield Outcome.of(scores, truth, choice), unknown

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
        keys = text_keys(labelled.documents()).tolist()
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
