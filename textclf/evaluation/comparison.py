"""Another model's predictions, lined up with the documents that they are for."""

import tempfile
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Self

import numpy as np
import orjson
from scipy import sparse

from textclf.config import Config
from textclf.corpus.document import Document
from textclf.corpus.files import find_files
from textclf.errors import DataError
from textclf.model.prediction_files import read_records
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
        self._offsets: defaultdict[str | None, list[int]] = defaultdict(list)
        self.labels: set[str] = set()
        self.notes: list[str] = []
        threshold = config.threshold.value
        for path in find_files(self._name, "predictions"):
            for id_, chosen, scores in read_records(path, config.data.label_separator):
                if chosen is None and threshold is None:
                    self.notes = [_UNTUNED]
                if chosen is None or (scores and threshold is not None):
                    least = _THRESHOLD if threshold is None else threshold
                    chosen = [name for name, score in scores.items() if score >= least]
                self.labels.update(chosen, scores)
                self._offsets[id_].append(self._file.tell())
                self._file.write(orjson.dumps([chosen, dict.fromkeys(chosen, 1) | scores]) + b"\n")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def coverage(self, documents: Iterable[Document]) -> float:
        """Return the share of the documents that have a prediction."""
        found = [document.id in self._offsets for document in documents]
        return float(len(found) == len(self._offsets.get(None, ())) or np.mean(found))

    @contextmanager
    def outcome(
        self, documents: Iterable[Document], labels: list[str], truth: sparse.csr_array
    ) -> Iterator[tuple[Outcome, Counter[str]]]:
        """Yield the outcome, and the counts of chosen labels that are not among `labels`."""
        numbers = {name: number for number, name in enumerate(labels)}
        offsets = self._lined_up([document.id for document in documents])
        with Scores(len(labels)) as scores:

            def choices() -> Iterator[list[str]]:
                for offset in offsets:
                    self._file.seek(offset)
                    chosen, given = orjson.loads(self._file.readline())
                    row = np.zeros((1, len(labels)), np.float32)
                    for name in given.keys() & numbers.keys():
                        row[0, numbers[name]] = given[name]
                    scores.append(row)
                    yield chosen

            choice, unknown = label_matrix(choices(), labels)
            yield Outcome.of(scores, truth, choice), unknown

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
                f"documents, such as id {next(iter(lacking))!r}. Predict them all, or name the "
                "labelled file that the predictions are for with data.path=FILE."
            )
        if spare := sum(map(len, self._offsets.values())) - len(ids):
            console.warn(f"{spare:,} rows of {self._name} match no document, and are not scored.")
        waiting = {id_: deque(self._offsets[id_]) for id_ in ids}
        return [waiting[id_].popleft() for id_ in ids]
