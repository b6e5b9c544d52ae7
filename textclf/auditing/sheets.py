"""The suggestion files of an audit: those that it writes, and the checked ones that it reads."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from textclf.auditing.draw import Draw
from textclf.config import DataConfig
from textclf.corpus.corrections import Corrections
from textclf.corpus.documents import Documents, Labels
from textclf.corpus.layout import UNLABELLED
from textclf.corpus.relabelling import LabelUses
from textclf.corpus.revisions import open_labelled
from textclf.corpus.tools.suggestions import FOR_AUDIT, IN_NEW_GROUP
from textclf.errors import DataError
from textclf.evaluation.suggestion_files import Suggestion, write_suggestions
from textclf.model.bundle import Bundle
from textclf.model.model import Model
from textclf.system import log
from textclf.system.outputs import Output

_LEAST_FOUND = 0.5  # of a sheet's rows, that must be among those drawn


class CheckedSheets:
    """The rows of some files, of which a later one corrects an earlier. There may be none."""

    def __init__(
        self, groups: Sequence[Sequence[Path]], config: DataConfig, bundle: Bundle
    ) -> None:
        batches, self._names = [Documents.of([])], ", ".join(str(own[0]) for own in groups)
        for files in groups:
            keys = {"blank_labels": UNLABELLED, "feature_columns": None, "rejects": None}
            with log.quiet():
                reader = open_labelled(files, config.model_copy(update=keys), None, None, None)
                own = Documents.concat([Documents.of([]), *reader.batches()])
            uses, known = LabelUses.of(own.labels), bundle.model.labels
            relabelling = bundle.relabelling.respelt(uses, known, reader.layout)
            batches.append(replace(own, labels=relabelling.map(own.labels)))
        self._documents = Documents.concat(batches)
        self.rows = len(self._documents)

    def listed(self, documents: Documents) -> set[int]:
        """Return which of some documents have a row, checked or not."""
        return set(_match(self._documents, documents))

    def labels_of(self, draw: Draw, count: int) -> list[Labels | None]:
        """Return the checked labels of the first documents of a draw, and None for the others."""
        documents = draw.documents[:count]
        if len(self.listed(documents)) < _LEAST_FOUND * min(self.rows, len(documents)):
            raise DataError(
                f"{self._names} was not drawn from this input by this model, so its rows' chances "
                "are unknown. Name the run and the input of the audit that wrote it, with the "
                "input's rows in the same order. To score other labelled documents, type: "
                "python -m textclf.evaluate data.path=FILE"
            )
        found = _match(self._documents[self._documents.is_labelled], documents)
        return [found.get(row) for row in range(len(documents))]


def _match(rows: Documents, documents: Documents) -> dict[int, Labels]:
    """Return the labels of the row that stands for each document, by the document's place."""
    corrections = Corrections([rows])
    bare = replace(documents, texts=documents.texts.with_columns(()))
    found = corrections.find(bare, corrections.pair([bare]))
    return {place: row.labels for place, row in found.items()}


def sheet_rows(model: Model, draw: Draw, count: int, earlier: CheckedSheets) -> list[Suggestion]:
    """Return the first `count` documents of a draw, less those that earlier sheets list."""
    documents, chances = draw.documents[:count], draw.chances(count)
    reasons = [
        f"{FOR_AUDIT} as number {n}, with a chance of 1 in {1 / own:,.1f}"
        for n, own in enumerate(chances, 1)
    ]
    listed = earlier.listed(documents)
    return [row for n, row in enumerate(_propose(model, documents, reasons)) if n not in listed]


def group_rows(model: Model, documents: Documents) -> list[Suggestion]:
    """Return the documents of a new group."""
    return _propose(model, documents, [IN_NEW_GROUP] * len(documents))


def _propose(model: Model, documents: Documents, reasons: list[str]) -> list[Suggestion]:
    proposals = model.rule.choose(model.scores(documents.texts)).names(model.labels)
    return list(map(Suggestion.of, documents, proposals, reasons))


def write_sheet(output: Output, rows: list[Suggestion], descriptions: Mapping[str, str]) -> None:
    """Write a suggestion file."""
    with output.open() as file:
        write_suggestions(file, output.path, rows, descriptions)
