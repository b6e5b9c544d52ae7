"""The suggestion file in which `label` keeps every decision."""

import codecs
import fcntl
import io
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Self

from textclf.config import DataConfig
from textclf.corpus.cells import as_text
from textclf.corpus.documents import Document
from textclf.corpus.formats import open_table
from textclf.corpus.own_columns import plain
from textclf.corpus.revisions import holds_suggestions, open_labelled
from textclf.corpus.source import AS_WRITTEN, located
from textclf.corpus.tools.suggestions import COLUMNS, LABELLED_BY, MODEL_LABELS, PROPOSED, REASON
from textclf.errors import ConfigError, DataError, StorageError
from textclf.evaluation.suggestion_files import (
    LABELS_SHEET,
    Suggestion,
    further_columns,
    further_lines,
    write_suggestions,
)
from textclf.system import log
from textclf.system.file_formats import DELIMITERS, JSON_LINES, format_of
from textclf.system.remote import is_remote
from textclf.system.sheets import cell_text, unguard_cell
from textclf.system.storage import replacing, version_of

CHECKED_AGAIN = ", and checked again"  # ends the reason of a row that was labelled twice
_OUR_CELLS = {LABELLED_BY: "", MODEL_LABELS: ""}


class DecisionFile:
    """Inside a `with` block, no other `label` command can have it. It is always whole."""

    def __init__(self, path: Path) -> None:
        self.path, self._format = path, format_of(path)
        if is_remote(path) or path.suffix.lower() == ".json" or path.is_char_device():
            raise ConfigError(
                f"output={path} cannot take a decision at a time. Name a .csv, .xlsx or .jsonl "
                "file on this machine."
            )
        self._version: object = None  # of the file as it was last read or written
        self._further: list[str] | None = None  # its last columns, if rows can be appended

    def __enter__(self) -> Self:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._lock = self.sidecar("lock").open("w")
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise StorageError(
                f"Another textclf label is writing to {self.path}. Stop it, or change output."
            ) from None
        except OSError:
            pass  # Some network file systems have no locks.
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.close()

    def sidecar(self, ending: str) -> Path:
        """Return the name of a hidden file that belongs to this one."""
        return self.path.with_name(f".{self.path.name}.{ending}")

    @property
    def has_changed(self) -> bool:
        """Whether another program has written to it since it was last read or written here."""
        return self._version != self._current_version()

    def read(self) -> list[Suggestion]:
        """Return its rows, and refuse a file that holds anything else."""
        version, rows = self._current_version(), []
        if version and self.path.stat().st_size:
            if not holds_suggestions(self.path):
                raise ConfigError(
                    f"output={self.path} exists, and is no file of suggestions. To label its "
                    "documents, name it with data.path, and name another output."
                )
            rows = read_suggestions(self.path)
        self._version, self._further = version, None
        return rows

    def write(self, rows: Iterable[Suggestion], descriptions: dict[str, str]) -> None:
        """Replace all rows, and wait until they are on the disk."""
        rows = [row._replace(cells=_OUR_CELLS | {**row.cells}) for row in rows]
        if rows:
            write_suggestions(content := io.BytesIO(), self.path, rows, descriptions)
            with replacing(self.path) as partial:
                partial.write_bytes(content.getvalue())
        else:
            self.path.unlink(missing_ok=True)
        is_by_line = self._format in (JSON_LINES, *DELIMITERS)
        self._further = further_columns(rows) if rows and is_by_line else None
        self._version = self._current_version()

    def try_to_append(self, rows: Sequence[Suggestion]) -> bool:
        """Add rows without writing the others again, if the file allows. Tell whether it did."""
        if self._further is None or not {*further_columns(rows)} <= {*self._further}:
            return False
        lines = further_lines(self._format, rows, self._further)
        with self.path.open("r+b", buffering=0) as file:
            has_mark = file.read(len(codecs.BOM_UTF8)) == codecs.BOM_UTF8
            if not (lines.isascii() or has_mark or self._format == JSON_LINES):
                return False  # Excel needs a byte order mark for these.
            end = file.seek(0, os.SEEK_END)
            try:
                while lines:
                    lines = lines[file.write(lines) :]
                os.fsync(file.fileno())
            except OSError:
                file.truncate(end)
                raise
            finally:
                self._version = self._current_version()
        return True

    def _current_version(self) -> object:
        with suppress(FileNotFoundError):
            return version_of(self.path)
        return None


def read_suggestions(path: Path) -> list[Suggestion]:
    """Return the rows of a suggestion file."""
    with log.quiet():
        reader = open_labelled([path], DataConfig(blank_labels="unlabelled"), None, None, None)
        return list(map(_as_row, chain.from_iterable(reader.batches(keeps_own_rows=True))))


def listed_labels(path: Path) -> dict[str, str]:
    """Return the labels on a suggestion workbook's second sheet, with their descriptions."""
    if path.suffix.lower() != ".xlsx" or not path.is_file():
        return {}
    with suppress(DataError), located(path):
        table = open_table(path, DataConfig(sheet=LABELS_SHEET, header=1))
        cells = ([*map(as_text, row.cells.values()), "", ""] for row in table.rows)
        return {label: description for label, description, *_ in cells if label}
    return {}


def _as_row(document: Document) -> Suggestion:
    cells = {n: unguard_cell(cell_text(plain(c))) for n, c in (document.own_row or {}).items()}
    reason, _, proposal = as_text(cells.get(REASON)).partition(PROPOSED)
    further = {name: cell for name, cell in cells.items() if name not in COLUMNS}
    if further.get(LABELLED_BY, "").strip():
        answer = None if document.model_labels is None else list(document.model_labels)
        return Suggestion(document.id, document.text, answer, reason, further, answer is not None)
    proposed = AS_WRITTEN.read(proposal)
    if not document.is_labelled:
        return Suggestion(document.id, document.text, list(proposed), reason, further)
    if {*proposed} != {*document.labels} and not reason.endswith(CHECKED_AGAIN):
        reason += CHECKED_AGAIN
    return Suggestion(document.id, document.text, list(document.labels), reason, further, True)
