"""A corpus in pieces in a scratch folder, on which any process can work."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import starmap
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import orjson

from textclf.corpus.document import Document, cells_of, chunked, with_cells
from textclf.corpus.relabelling import Relabelling
from textclf.datasets.split import PARTS
from textclf.system import arrow
from textclf.system.records import StoredFile
from textclf.text.near_copies import signatures_of
from textclf.text.tokenizer import Tokenizer, Tokens
from textclf.text.words import Texts

CELLS = "cells"  # the column with each document's feature columns, as JSON
_RECURRING = ["labels.list.element", "split"]  # the columns whose values are worth numbering
_GROUP_DOCUMENTS, _GROUP_CHARACTERS = 8192, 4_000_000  # A row group ends at either.


def _spelt_cells(text: str) -> bytes | None:
    return orjson.dumps(cells) if (cells := cells_of(text)) else None


def texts_in(table: arrow.Table) -> list[str]:
    """Return the texts of some stored documents, with their cells if the table has those."""
    texts = table["text"].to_pylist()
    if CELLS not in table.column_names or table[CELLS].null_count == len(table):
        return texts
    cells = (own and orjson.loads(own) for own in table[CELLS].to_pylist())
    return list(map(with_cells, texts, cells))


class Numbered(NamedTuple):
    """A list of names, in which each stands as a number."""

    distinct: list[str]  # in the order in which they first appear
    numbers: np.ndarray  # int32[names], into `distinct`

    @classmethod
    def of(cls, names: Iterable[str]) -> Self:
        """Number some names."""
        known: dict[str, int] = {}
        numbers = np.array([known.setdefault(name, len(known)) for name in names], np.int32)
        return cls(list(known), numbers)


class TextSummary(NamedTuple):
    """What stays in memory of a chunk's texts."""

    full_lengths: np.ndarray  # int32[documents], in tokens, before cutting
    keys: np.ndarray  # uint64[documents], equal where documents are the same
    signatures: np.ndarray  # uint32[documents, hashes], alike for near copies


class StoredTokens(NamedTuple):
    """The fields of `Tokens`, with the distinct ones still in Arrow's form."""

    distinct: arrow.StringArray
    indices: np.ndarray
    lengths: np.ndarray
    full_lengths: np.ndarray


class Chunk(NamedTuple):
    """Some consecutive documents."""

    stem: Path  # the path of its files, without their suffixes
    size: int

    def documents(self) -> arrow.Table:
        """Read the documents, as the columns `id`, `text`, `labels` and `cells`."""
        return self._read("documents")

    def store(self, documents: list[Document]) -> None:
        """Write the documents."""
        columns = {
            "id": arrow.array([document.id for document in documents], arrow.string()),
            "text": arrow.array([document.text for document in documents], arrow.string()),
            "labels": arrow.array(
                [document.labels for document in documents], arrow.list_(arrow.string())
            ),
            CELLS: arrow.array([_spelt_cells(d.text) for d in documents], arrow.binary()),
        }
        self._write("documents", columns)

    def tokenize(self, tokenizer: Tokenizer, key_of: Callable[[str], int]) -> TextSummary:
        """Tokenize the stored documents, and write their tokens."""
        texts = Texts(texts_in(self.documents()))
        tokens = tokenizer.split(texts)
        self._write_tokens(tokens)
        keys = np.fromiter(map(key_of, texts), np.uint64)
        return TextSummary(tokens.full_lengths, keys, signatures_of(texts))

    def some(self, is_taken: np.ndarray, ending: str) -> Chunk:
        """Write the documents for which bool[documents] is True as a chunk of their own."""
        chunk = Chunk(self.stem.with_name(f"{self.stem.name}-{ending}"), int(is_taken.sum()))
        chunk._write("documents", self.documents().filter(is_taken))
        distinct, indices, lengths, full_lengths = self.tokens()
        indices = indices[np.repeat(is_taken, lengths)]
        chunk._write_tokens(
            StoredTokens(distinct, indices, lengths[is_taken], full_lengths[is_taken])
        )
        return chunk

    def _write_tokens(self, tokens: Tokens | StoredTokens) -> None:
        tokens = tokens._replace(
            indices=tokens.indices.astype(np.min_scalar_type(len(tokens.distinct)))
        )
        # As one row of lists, since the arrays differ in length.
        arrays = {name: arrow.array(values) for name, values in tokens._asdict().items()}
        row = {name: arrow.ListArray.from_arrays([0, len(a)], a) for name, a in arrays.items()}
        self._write("tokens", row)

    def tokens(self) -> StoredTokens:
        """Read the tokens that `tokenize` wrote."""
        distinct, *numbers = (column[0].values for column in self._read("tokens").columns)
        return StoredTokens(distinct, *(values.to_numpy() for values in numbers))

    def _write(self, suffix: str, columns: Mapping[str, object] | arrow.Table) -> None:
        table = arrow.table(columns)
        with (
            self._path(suffix).open("wb") as file,
            arrow.ipc.new_stream(file, table.schema) as writer,
        ):
            writer.write_table(table)

    def _read(self, suffix: str) -> arrow.Table:
        return arrow.ipc.open_stream(self._path(suffix).read_bytes()).read_all()

    def _path(self, suffix: str) -> Path:
        return self.stem.with_name(f"{self.stem.name}.{suffix}")


def by_chunk(chunks: list[Chunk], values: np.ndarray) -> Iterator[tuple[Chunk, np.ndarray]]:
    """Pair each chunk with its own stretch of an array that has a value for each document."""
    ends = np.cumsum([chunk.size for chunk in chunks])
    return zip(chunks, np.split(values, ends[:-1]), strict=True)


class Labels(NamedTuple):
    """What the split needs to know of a chunk's documents, besides their texts' hashes."""

    names: Numbered  # every document's labels, end to end
    counts: np.ndarray  # int32[documents]
    keys: Numbered  # each document's value in split.column
    is_suggested: np.ndarray  # bool[documents]
    is_blank: np.ndarray  # bool[documents]


class StoredChunk(NamedTuple):
    """A chunk that has just been written."""

    chunk: Chunk
    labels: Labels | None  # None for documents that nobody has labelled yet


def store_chunks(documents: Iterable[Document], stem: Path) -> Iterator[StoredChunk]:
    """Write documents as chunks whose names start with `stem`, the unlabelled ones apart."""
    numbers = itertools.count()
    for mixed in chunked(documents):
        for is_labelled in (False, True):
            if batch := [document for document in mixed if document.is_labelled == is_labelled]:
                chunk = Chunk(stem.with_name(f"{stem.name}-{next(numbers)}"), len(batch))
                chunk.store(batch)
                yield StoredChunk(chunk, _labels(batch) if is_labelled else None)


def _labels(documents: list[Document]) -> Labels:
    return Labels(
        Numbered.of(name for document in documents for name in document.labels),
        np.array([len(document.labels) for document in documents], np.int32),
        Numbered.of(document.key for document in documents),
        np.array([document.is_suggested for document in documents]),
        np.array([document.is_blank for document in documents]),
    )


def write_documents(
    chunks: list[Chunk],
    relabelling: Relabelling,
    facts: Mapping[str, np.ndarray],
    has_cells: bool,
    path: Path,
) -> StoredFile:
    """Write ids, texts and labels, and a column for each of the facts. `split` indexes PARTS."""

    def table(chunk: Chunk, rows: np.ndarray) -> arrow.Table:
        columns = dict(zip((found := chunk.documents()).column_names, found.columns, strict=True))
        columns |= {name: _as_column(values[rows]) for name, values in facts.items()}
        columns["split"] = arrow.array(PARTS).take(columns["split"])
        if relabelling.changes_anything:
            labels = list(map(relabelling, found["labels"].to_pylist()))
            columns["labels"] = arrow.array(labels, arrow.list_(arrow.string()))
        return arrow.table(columns).drop_columns([] if has_cells else [CELLS])

    return _write(starmap(table, by_chunk(chunks, np.arange(len(facts["split"])))), path)


def _as_column(values: np.ndarray) -> arrow.Array:
    """Return a value for each document, or for a row of values their bytes."""
    if values.ndim == 1:
        return arrow.array(values)
    buffers = [None, arrow.py_buffer(values)]
    return arrow.Array.from_buffers(arrow.binary(values.strides[0]), len(values), buffers)


def write_unlabelled(chunks: list[Chunk], has_cells: bool, path: Path) -> StoredFile:
    """Write ids and texts."""
    columns = ["id", "text", *[CELLS] * has_cells]
    return _write((chunk.documents().select(columns) for chunk in chunks), path)


def _write(tables: Iterable[arrow.Table], path: Path) -> StoredFile:
    groups = _row_groups(tables)
    first = next(groups)
    with (
        path.open("wb") as file,
        arrow.parquet.ParquetWriter(
            file, first.schema, compression="lz4", use_dictionary=_RECURRING
        ) as writer,
    ):
        writer.write_table(first)
        for group in groups:
            writer.write_table(group)
    return StoredFile.of(path)


def _row_groups(tables: Iterable[arrow.Table]) -> Iterator[arrow.Table]:
    waiting: list[arrow.Table] = []
    documents = characters = 0
    for table in tables:
        lengths = arrow.compute.utf8_length(table["text"]).to_numpy()
        while len(table):
            full_at = np.searchsorted(np.cumsum(lengths), _GROUP_CHARACTERS - characters) + 1
            taken = min(int(full_at), _GROUP_DOCUMENTS - documents, len(table))
            waiting.append(table[:taken])
            documents, characters = documents + taken, characters + int(lengths[:taken].sum())
            table, lengths = table[taken:], lengths[taken:]
            if documents == _GROUP_DOCUMENTS or characters >= _GROUP_CHARACTERS:
                yield arrow.concat_tables(waiting).combine_chunks()
                waiting, documents, characters = [], 0, 0
    if waiting:
        yield arrow.concat_tables(waiting).combine_chunks()
