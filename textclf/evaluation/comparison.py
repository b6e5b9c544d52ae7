"""Another model's predictions, lined up with the documents that they are for."""

import tempfile
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import orjson
from scipy import sparse

from textclf.config import Config
from textclf.corpus.files import find_files
from textclf.errors import DataError
from textclf.evaluation.ids import id_aliases, is_by_count
from textclf.evaluation.labelled import Labelled
from textclf.evaluation.prediction_reader import read_predictions
from textclf.scoring.outcome import Outcome, label_matrix
from textclf.scoring.scores import Scores
from textclf.system import console

_THRESHOLD = 0.5  # for a file that has scores alone
_UNTUNED = (
    f"The predictions have only scores, and were cut at {_THRESHOLD}, which may not suit them. "
    "Compare average precision, or give the file a column of labels."
)


class Predictions:
    """Reads the file once. Its rows wait on disk, and only their ids stay in memory."""

    def __init__(self, config: Config) -> None:
        self._name = config.predictions or ""
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._offsets: defaultdict[str | None, list[int]] = defaultdict(list)  # by id
        self.labels: set[str] = set()
        self.notes: list[str] = []
        threshold = config.threshold.value
        for path in find_files(self._name, "predictions"):
            for id_, chosen, scores in read_predictions(path, config.data.label_separator):
                if chosen is None and threshold is None:
                    self.notes = [_UNTUNED]
                if chosen is None or (scores and threshold is not None):
                    least = _THRESHOLD if threshold is None else threshold
                    chosen = [name for name, score in scores.items() if score >= least]
                self.labels.update(chosen, scores)
                self._offsets[id_].append(self._file.tell())
                self._file.write(orjson.dumps([chosen, dict.fromkeys(chosen, 1) | scores]) + b"\n")

    def close(self) -> None:
        """Delete the rows on disk."""
        self._file.close()

    def coverage(self, labelled: Labelled) -> float:
        """Return the share of the documents that have a prediction."""
        ids = self._respelt([document.id for document in labelled.documents()], labelled)
        if len(ids) == len(self._offsets.get(None, ())):
            return 1.0
        return float(np.mean([id_ in self._offsets for id_ in ids]))

    @contextmanager
    def outcome(
        self, labelled: Labelled, labels: list[str], truth: sparse.csr_array
    ) -> Iterator[tuple[Outcome, Counter[str]]]:
        """Yield the outcome, and the counts of chosen labels that are not among `labels`."""
        columns = {name: number for number, name in enumerate(labels)}
        own_ids = [document.id for document in labelled.documents()]
        ids = self._respelt(own_ids, labelled)
        offsets = self._lined_up(ids)
        if list(self._offsets) == [None] or is_by_count(own_ids, ids):
            self.notes.append(
                f"The rows of {self._name} have no ids of the documents, so they are matched by "
                "order. If that is not the documents' order, the scores are wrong: a "
                "textclf.dataset, for one, is sorted by length. Give the file a column named id."
            )
        with Scores(len(labels)) as scores:

            def chosen_labels() -> Iterator[list[str]]:
                for offset in offsets:
                    self._file.seek(offset)
                    chosen, by_label = orjson.loads(self._file.readline())
                    row = np.zeros((1, len(labels)), np.float32)
                    for name in by_label.keys() & columns.keys():
                        row[0, columns[name]] = by_label[name]
                    scores.append(row)
                    yield chosen

            choice, unknown = label_matrix(chosen_labels(), labels)
            yield Outcome.of(scores, truth, choice), unknown

    def _respelt(self, ids: list[str], labelled: Labelled) -> list[str]:
        """Return the documents' ids as the predictions spell them."""
        theirs = [id_ for id_ in self._offsets if id_ is not None]
        aliases = id_aliases(labelled.source_ids(), theirs)
        return [aliases.get(id_, id_) for id_ in ids]

    def _lined_up(self, ids: list[str]) -> list[int]:
        """Match by id, and in order among equal ids or where the file has none."""
        if list(self._offsets) == [None]:
            if len(self._offsets[None]) != len(ids):
                raise DataError(
                    f"{self._name} has no ids, and {len(self._offsets[None]):,} rows for "
                    f"{len(ids):,} documents. Give it a column named id, or one row a document."
                )
            return self._offsets[None]
        if lacking := Counter(ids) - Counter({id_: len(self._offsets.get(id_, ())) for id_ in ids}):
            raise DataError(
                f"{self._name} has no prediction for {lacking.total():,} of the {len(ids):,} "
                f"documents, such as id {next(iter(lacking))!r}; its own first id is "
                f"{next(iter(self._offsets), None)!r}. Predict them all with input=FILE, or name "
                "the labelled file that the predictions are for with data.path=FILE."
            )
        if spare := sum(map(len, self._offsets.values())) - len(ids):
            console.warn(f"{spare:,} rows of {self._name} match no document, and are not scored.")
        waiting = {id_: deque(self._offsets[id_]) for id_ in ids}
        return [waiting[id_].popleft() for id_ in ids]
