"""One file, opened: its rows, its layout, and the documents that these give."""

import itertools
import lzma
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from textclf.config import DataConfig, as_list
from textclf.corpus.blocks import Irregular, PickedColumns, Picker, ReadCells, is_empty
from textclf.corpus.cells import as_text, is_blank
from textclf.corpus.detect.columns import detect_layout, find_column
from textclf.corpus.detect.late import LateColumns, with_new_fields
from textclf.corpus.detect.merging import Merges, RowIndex
from textclf.corpus.detect.notation import detect_notation, suggestion_notation
from textclf.corpus.detect.refusals import NoSuchColumn
from textclf.corpus.detect.shapes import columns_of
from textclf.corpus.documents import Document, Documents, Labels, gather
from textclf.corpus.formats import open_table
from textclf.corpus.labels import BadLabels, Notation
from textclf.corpus.layout import UNLABELLED, Layout
from textclf.corpus.limits import MOST_CHARACTERS, MOST_ROWS_SEARCHED, Unreadable, too_long
from textclf.corpus.rejects import Reject
from textclf.corpus.rows import Block, Row, Table, peek, pick, row_size
from textclf.corpus.tools import Adapters
from textclf.corpus.tools.base import Task
from textclf.corpus.tools.suggestions import is_suggestion, without_own_columns
from textclf.corpus.tools.votes import Agreement, Answer, vote
from textclf.errors import DataError
from textclf.text.columns import Coded, Strings

# What became of a row, in the words of the account that is printed.
DOCUMENTS = "documents"
NO_TEXT = "without text"
BY_MODEL = "labelled by a language model"
MERGED = "merged into an earlier row"
REJECTED = "rejected"
MOST_ROWS_NAMED = 10
AS_WRITTEN = Notation(separators=("|",))  # how textclf itself puts labels in a cell

_NOT_TEXT, _CHECK_ENCODING = (
    "this row has bytes that are not text",
    "Mend it, or check data.encoding.",
)
_DAMAGE = (  # what libraries raise for a damaged file
    *(EOFError, OSError, SyntaxError, KeyError, ValueError, NotImplementedError),
    *(lzma.LZMAError, zlib.error, zipfile.BadZipFile),
)


@contextmanager
def located(path: Path | str) -> Iterator[None]:
    """Turn a fault in reading a file into a DataError that names the file and line."""
    try:
        yield
    except Unreadable as error:
        place = f"{path}:{error.line}" if error.line else path
        raise DataError(f"{place}: {error}") from None
    except _DAMAGE as error:
        if getattr(error, "errno", None):  # The system failed, and not the file's content.
            raise
        raise DataError(f"{path} is damaged or cut short ({error}). Save it again.") from error


@dataclass
class Account:
    """What became of the rows that have been read."""

    counts: Counter[str] = field(default_factory=lambda: Counter({DOCUMENTS: 0}))
    blank: int = 0  # documents with blank labels, which count as having none
    disputed: int = 0  # documents on which the annotators disagree
    unchecked: int = 0  # suggestions that nobody has marked or changed
    without_text: list[str] = field(default_factory=list)  # the first few, by file and row


def count_kinds(documents: Documents) -> Counter[str]:
    """Count documents by who has labelled them, in the words of an `Account`."""
    labelled, by_model = int(documents.is_labelled.sum()), int(documents.is_model_labelled.sum())
    others = len(documents) - labelled - by_model
    return +Counter({DOCUMENTS: labelled, BY_MODEL: by_model, UNLABELLED: others})


class SplitColumn(NamedTuple):
    """The column that fills `Documents.split_values`."""

    name: str
    key: str = "split.column"  # by which the user named it


class _RowLabels(NamedTuple):
    """What a row says of its document's labels."""

    labels: Labels
    is_labelled: bool = True
    is_blank: bool = False
    is_disputed: bool = False
    is_unchecked: bool = False
    model_labels: Labels | None = None


class Source:
    """One file of a corpus. Making one detects its layout. `Reader` explains the arguments.

    opener: gives the rows, where they are not those of the file at `path`
    """

    def __init__(
        self,
        path: Path,
        config: DataConfig,
        labelled: bool,
        related: Layout | None = None,
        split_column: SplitColumn | None = None,
        opener: Callable[[Path, DataConfig], Table] = open_table,
    ) -> None:
        self.path = path
        self.layout = related or Layout(text=[], labels=[], flags=False, id=None, width=0)
        self.first_labels: list[str] = []  # those in the sample, to show the user
        self._config = config
        self._labelled = labelled
        self._related = related
        self._split_column: str | None = None
        self._merges = Merges()
        self._late: LateColumns | None = None
        self._open = opener
        with located(path):
            self.table = opener(path, config)
            sample = self._sample()
            if keys := self._keys_to_read_again_with():
                self._config = config.model_copy(update=keys)
                self.table = opener(path, self._config)
                sample = self._sample()
            self.is_empty, self._first_cells = not sample, sample
            self._holds_suggestions = any(map(is_suggestion, sample[:1]))
            try:
                self._detect(sample, split_column)
            except NoSuchColumn:  # The labelled rows may all lie beyond the sample.
                if not (labelled and (later := self._rows_with_new_fields())):
                    raise
                self._detect(later, split_column)

    def batches(
        self, name: str, account: Account, reject: Reject, keeps_own_rows: bool = False
    ) -> Iterator[Documents]:
        """Yield the documents once, unlabelled ones too, and count what becomes of every row.

        name: what generated ids call this file
        """

        def items() -> Iterator[Document | Documents]:
            takes_blocks = not (keeps_own_rows or self._merges.labels)
            for item in self._stream(
                self.table, self._answer if takes_blocks else None, self._labelled
            ):
                if isinstance(item, PickedColumns):
                    yield self._read_block(item, name, account)
                elif isinstance(outcome := self._read_row(item, name, account), Document):
                    yield (
                        outcome._replace(own_row=item.own_columns()) if keeps_own_rows else outcome
                    )
                elif isinstance(outcome, Row):
                    reject(self.path, outcome)
                    account.counts[REJECTED] += 1
                else:
                    account.counts[outcome] += 1

        with located(self.path):
            for batch in filter(None, gather(items())):
                account.counts.update(count_kinds(batch))
                account.blank += int((batch.is_blank & batch.is_labelled).sum())
                yield batch
        account.counts.update(self.table.skipped)

    def _stream(
        self, table: Table, read_labels: ReadCells | None, has_labels: bool = True
    ) -> Iterator[Row | PickedColumns]:
        """Yield a table's rows, but as columns where many are regular and need no adapter.

        read_labels: makes something of a row's label cells. Without it, only rows are yielded.
        """
        last, layout, picker = 0, None, None
        while True:
            if read_labels and (block := table.next_block(last, self._first_cells)):
                if not picker or layout is not self.layout:  # It has gained a late column.
                    layout = self.layout
                    wanted = layout if has_labels else replace(layout, labels=[], grades=None)
                    picker = Picker(wanted, self._split_column, read_labels)
                try:
                    self._check_plain(block)
                    picked = picker(block, last)
                except (Irregular, BadLabels):
                    pass  # Its rows come next, and any fault is then reported with its line.
                else:
                    block.skip()
                    last += len(block.columns)
                    yield picked
                    continue
            if not (row := next(table.rows, None)):
                return
            last = row.number
            yield row

    def _check_plain(self, block: Block) -> None:
        """Refuse a block that a tool's adapter must see, or that fills a column which was empty."""
        names = block.columns.column_names
        watched = self._late.fields_to_watch(names) if self._late else []
        if self.adapters.recognise(names) or not all(is_empty(block, name) for name in watched):
            raise Irregular

    def _read_block(self, block: PickedColumns, file_name: str, account: Account) -> Documents:
        """Do what `_read_row` does for each of many rows."""
        ids, has_text = block.ids, (block.texts.sizes > 0) | (not self._labelled)
        if len(lacking := np.flatnonzero(ids.sizes == 0)):
            ids = ids.put(lacking, _generated_ids(file_name, block.numbers[lacking]))
        documents = Documents.of_texts(
            ids,
            block.texts,
            labels=block.labels.map(attrgetter("labels")),
            split_values=block.split_values,
            is_labelled=block.labels.where(attrgetter("is_labelled")),
            is_blank=block.labels.where(attrgetter("is_blank")),
            files=Coded.repeat(file_name, len(ids)),
            rows=block.numbers.astype(int),
        )
        if has_text.all():
            return documents
        account.counts[NO_TEXT] += int((~has_text).sum())
        named = block.numbers[~has_text][: MOST_ROWS_NAMED - len(account.without_text)]
        account.without_text += _generated_ids(file_name, named)
        return documents[has_text]

    def _sample(self) -> list[dict[str, Any]]:
        """Return the cells of the first good rows, and leave them in the table."""
        rows, self.table.rows = peek(self.table.rows, row_size)
        self._first_row = next((row for row in rows if not row.fault), None)
        sample = [row.cells for row in rows if not row.fault]
        if rows and not sample:
            raise Unreadable(rows[0].fault, rows[0].line)
        return sample

    def _detect(self, sample: list[dict[str, Any]], split_column: SplitColumn | None) -> None:
        self.adapters = Adapters(sample)
        tasks = [self.adapters.task(cells) for cells in sample]
        # A document may have a row for each annotator, or for each label that was asked about.
        self._has_several_rows = any(task.is_about_one_label or task.annotator for task in tasks)
        self.columns = columns_of([task.cells for task in tasks])
        if self._holds_suggestions:
            known = self._related.features if self._related else ()
            wanted = [
                *as_list(self._config.feature_columns),
                *known,
                split_column.name if split_column else "",
            ]
            self.columns = without_own_columns(self.columns, wanted)
        if tasks:
            self._detect_columns(split_column)
            self._detect_labels(tasks)

    def _rows_with_new_fields(self) -> list[dict[str, Any]]:
        """Return a sample of the rows that fill what the first rows leave empty."""
        rows = (row.cells for row in self._open(self.path, self._config).rows if not row.fault)
        found = with_new_fields(itertools.islice(rows, MOST_ROWS_SEARCHED), self.columns)
        return peek(found, lambda cells: len(str(cells)))[0]

    def _keys_to_read_again_with(self) -> dict[str, Any]:
        """Return what the related file shows to have been guessed wrongly, if anything."""
        expects_labels = self._labelled or (self._related and self._related.label_first)
        if self.table.label_first and not (expects_labels or self._config.delimiter):
            return {"delimiter": "none"}  # The first word belongs to the text.
        line = self._line_of_known_header()
        return {"header": line} if line else {}

    def _line_of_known_header(self) -> int | None:
        """Find a header that was taken for a document, by the related file's name for the text."""
        if (
            not (self._related and self._first_row)
            or self._related.width
            or self._related.whole_files
        ):
            return None
        if self._config.header is not None or (self.table.has_names and not self.table.is_bare):
            return None
        cells = map(as_text, self._first_row.cells.values())
        is_known = self._related.text[0].casefold() in map(str.casefold, cells)
        return self._first_row.line if is_known else None

    def _detect_columns(self, split_column: SplitColumn | None) -> None:
        config, columns = self._config, dict(self.columns)
        if split_column:
            self._split_column = find_column(split_column.name, columns, split_column.key)
            features = self._related.features.values() if self._related else ()
            roles = (
                config.id_column,
                config.label_column,
                *as_list(config.feature_columns),
                *features,
            )
            if self._split_column not in roles:
                del columns[self._split_column]  # It has a role already.
        has_names = self.table.has_names
        layout = detect_layout(columns, has_names, config, self._labelled, self._related)
        self.layout = replace(layout, label_first=self.table.label_first)
        if self._labelled and not (config.label_column or self._holds_suggestions):
            self._late = LateColumns(self.columns, self.layout)

    def _detect_labels(self, tasks: list[Task]) -> None:
        """Work out how labels are written, and whether a document's are spread over rows."""
        if not self.layout.labels:
            return
        rows = [self.layout.label_cells(task.cells) for task in tasks]
        try:
            self._detect_notation(rows)
            labels = [self._readable_labels(cells) for cells in rows]
            is_wide = self.layout.flags or self.layout.aspects
            may_be_long = not is_wide and all(len(found) < 2 for found in labels)
            may_be_long = (may_be_long or self._has_several_rows) and not self.path.is_dir()
            # Without labels or ids, every row is a document to predict for.
            if self._config.merge_rows or (may_be_long and (self._labelled or self.layout.id)):
                self._detect_merges()
        except Unreadable:
            if self._labelled:
                raise
        else:
            self.first_labels = list(dict.fromkeys(name for found in labels for name in found))

    def _detect_notation(self, rows: list[list[Any]]) -> None:
        if not (self.layout.flags or self.layout.aspects):
            related = self._related.notation if self._related else None
            given, threshold = self._config.label_separator, self.layout.notation.threshold
            if self._holds_suggestions and not given:
                notation = suggestion_notation(rows, related)
            else:
                notation = detect_notation(rows, given, related, threshold)
            self.layout = replace(self.layout, notation=notation)

    def _detect_merges(self) -> None:
        """Read the whole file: a document's rows may lie far apart, and a separator come late."""
        index = self._index_rows()
        self._detect_notation(index.representative_cells())
        is_long = all(len(self._readable_labels(cells)) < 2 for cells in index.distinct_cells)
        is_asked = self._config.merge_rows
        if is_asked is None and self._has_several_rows and self._labelled:
            is_asked = True
        if is_asked or (is_asked is None and is_long):
            self._merges = index.merges(self._readable_labels, bool(self.layout.id), bool(is_asked))

    def _index_rows(self) -> RowIndex:
        index = RowIndex()

        def code_of(cells: dict[str, Any]) -> int:
            return index.code_of(self.layout.label_cells(cells), Task(cells))

        for item in self._stream(self._open(self.path, self._config), code_of):
            if isinstance(item, PickedColumns):
                rows = (item.texts.sizes > 0) | (not self._labelled)
                codes = np.array(item.labels.values)[item.labels.codes]
                index.add(item.numbers[rows], item.ids[rows], item.texts[rows], codes[rows])
            elif not item.fault:
                task = self.adapters.task(item.cells)
                text, id_ = self._text(task, item), self.layout.id_of(task.cells)
                if text is not None and not task.is_unlabelled and _is_text(id_, text):
                    document = Document(id_, text, cells=self.layout.features_of(task.cells))
                    code = index.code_of(self.layout.label_cells(task.cells), task)
                    index.add_row(item.number, document, code)
        return index

    def _read_row(self, row: Row, file_name: str, account: Account) -> Document | Row | str:
        """Return a document, or a bad row with its fault, or why the row is left out."""
        if row.fault:
            return row
        task = self.adapters.task(row.cells)
        text = self._text(task, row)
        if text is None:
            if len(account.without_text) < MOST_ROWS_NAMED:
                is_file = not row.line
                account.without_text.append(
                    row.cells["id"] if is_file else _generated_id(file_name, row.number)
                )
            return NO_TEXT
        try:
            answer = self._judge(task, row.number)
        except BadLabels as error:
            return row._replace(fault=str(error))
        id_ = self.layout.id_of(task.cells) or _generated_id(file_name, row.number)
        if not _is_text(id_, text):
            return row._replace(fault=f"{_NOT_TEXT}. {_CHECK_ENCODING}")
        if row.number in self._merges.later_rows:
            return MERGED
        account.disputed += answer.is_disputed
        account.unchecked += answer.is_unchecked
        split_value = as_text(pick(task.cells, self._split_column)) if self._split_column else ""
        marks = answer.is_labelled, answer.is_blank, task.is_suggested
        cells = self.layout.features_of(task.cells)
        place = (file_name, row.number) if row.line or not self.path.is_dir() else ("", 0)
        return Document(
            id_, text, answer.labels, cells, split_value, *marks, None, answer.model_labels, *place
        )

    def _answer(self, label_cells: dict[str, Any]) -> _RowLabels:
        return self._judge(Task(label_cells), number=0)  # which no row has

    def _judge(self, task: Task, number: int) -> _RowLabels:
        """Read what a row says of its labels, with any rows merged into it. Raises BadLabels."""
        if not self._labelled or task.is_unlabelled:
            return _RowLabels((), is_labelled=not self._labelled)
        labels, is_disputed, is_open = self._agreed_labels(task)
        if not _is_text(*labels):
            raise BadLabels(_NOT_TEXT, _CHECK_ENCODING)
        if task.is_by_model:  # Its cell is blank where it gave no usable answer.
            is_answered = not all(map(is_blank, self.layout.label_cells(task.cells)))
            return _RowLabels((), is_labelled=False, model_labels=labels if is_answered else None)
        labels = self._merges.labels.get(number, labels)
        answer = _RowLabels(labels, is_disputed=is_disputed or number in self._merges.disputed_rows)
        if task.model_labels:
            answer = answer._replace(model_labels=AS_WRITTEN.read(task.model_labels))
        if is_open or number in self._merges.unsettled_rows:
            return answer._replace(is_labelled=False)
        if not labels and self._is_blank(task):
            return answer._replace(
                is_labelled=self.layout.blank_labels != UNLABELLED, is_blank=True
            )
        if self._is_unchecked(task, labels):
            return answer._replace(labels=(), is_labelled=False, is_unchecked=True)
        return answer

    def _is_blank(self, task: Task) -> bool:
        if task.is_denied or task.is_checked or task.proposal is not None:
            return False
        cells, notation = self.layout.label_cells(task.cells), self.layout.notation
        is_padding = notation.padding and all(map(notation.items, cells))
        return bool(task.is_blank or is_padding or all(map(is_blank, cells)))

    def _is_unchecked(self, task: Task, labels: tuple[str, ...]) -> bool:
        """Tell labels that are still a model's proposal, and that nobody has vouched for."""
        if task.proposal is None or task.is_checked:
            return False
        as_written = AS_WRITTEN.read(task.proposal)
        return set(labels) in (set(as_written), set(self._readable_labels([task.proposal])))

    def _text(self, task: Task, row: Row) -> str | None:
        """Return a row's text, or None if the row is no example to learn from."""
        text = self.layout.text_of(task.cells)
        if self._labelled and not text:
            return None
        if len(text) > MOST_CHARACTERS:
            raise too_long(row.line)
        return text

    def _agreed_labels(self, task: Task) -> Agreement:
        """Return a row's labels, on which any annotators that share the row have voted."""
        labels = self._labels(task)
        if not task.answers:
            return Agreement(labels, is_disputed=False, is_open=False)
        rows = map(self.layout.label_cells, task.answers)
        answered = (cells for cells in rows if any(cell is not None for cell in cells))
        return vote([Answer.of(self.layout.read_labels(cells)) for cells in answered])

    def _labels(self, task: Task) -> tuple[str, ...]:
        if self._late and (late := list(self._late.label_columns(task.cells, self.layout))):
            self.layout = replace(self.layout, labels=[*self.layout.labels, *late])
        cells = self.layout.label_cells(task.cells)
        if cells == [task.proposal] and task.proposal:  # Nobody has respelt it.
            return AS_WRITTEN.read(task.proposal)
        return () if task.is_denied else self.layout.read_labels(cells)

    def _readable_labels(self, label_cells: list[Any]) -> tuple[str, ...]:
        """Read labels for detection. A bad cell is reported later, when its row is read."""
        try:
            return self.layout.read_labels(label_cells)
        except BadLabels:
            return ()


def _generated_id(file_name: str, number: int) -> str:
    """Name a row by its file, or on standard input by its number alone."""
    return f"{file_name}:{number}" if file_name else str(number)


def _generated_ids(file_name: str, numbers: np.ndarray) -> Strings:
    return Strings.of([_generated_id(file_name, number) for number in numbers.tolist()])


def _is_text(*strings: str) -> bool:
    """Tell whether strings are free of the lone surrogates that stand for undecodable bytes."""
    try:
        for string in strings:
            if not string.isascii():
                string.encode()
    except UnicodeError:
        return False
    return True
