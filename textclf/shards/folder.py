"""A finished shard folder: its manifest, its documents, and the check of its files."""

import math
import os
import shlex
from array import array
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from textclf.corpus.document import Document
from textclf.corpus.identity import text_keys
from textclf.errors import Damaged, StorageError, Unreachable
from textclf.scoring.outcome import label_matrix
from textclf.shards.manifest import Manifest, Split
from textclf.shards.settings import FIRST_EDITION
from textclf.system.locks import locked
from textclf.system.parquet import open_parquet
from textclf.system.records import StoredFile, verify_files
from textclf.system.remote.path import has_room
from textclf.system.storage import is_remote, read_arrays
from textclf.text.tokenizer import Tokenizer

MANIFEST = "manifest.json"
DOCUMENTS = "documents.parquet"
TOKENIZER = "tokenizer.json"
UNLABELLED = "unlabelled.parquet"
VECTORS = "vectors.npz"
NOT_TEST = ("train", "valid")  # the parts that a model may learn from


class Truth(NamedTuple):
    """The given labels of one part's documents, in the corpus's order."""

    rows: np.ndarray  # int64[documents], their rows in documents.parquet
    matrix: sparse.csr_array  # 0/1 [documents, labels]


@dataclass(frozen=True)
class Shards:
    """A prepared corpus."""

    folder: Path
    manifest: Manifest
    labels: list[str]  # that a model learns, in order. One found only in the test part is not.
    has_suggested: bool = True  # False in a view that passes over the suggested documents
    folds_suggested: bool = False  # True where folds are to hold those out like any others

    @classmethod
    def open(cls, folder: Path) -> Self:
        """Read a folder's manifest. `verify` checks its other files."""
        if not (folder / MANIFEST).is_file():
            raise StorageError(
                f"{folder} holds no finished shards. "
                f"Make them with: python -m textclf.shard data.path=FILE shard.dir={folder}"
            )
        try:
            manifest = Manifest.read(folder / MANIFEST)
        except Damaged as error:
            raise Damaged(f"{error} If it is not textclf's, choose another shard.dir.") from None
        return cls(folder, manifest, manifest.labels_to_learn())

    @classmethod
    def is_whole(cls, folder: Path, fingerprint: str) -> bool:
        """Tell whether a folder holds the undamaged shards of this fingerprint."""
        with suppress(StorageError):
            shards = cls.open(folder)
            shards.verify()
            return shards.manifest.fingerprint == fingerprint
        return False

    def with_all_labels(self) -> Self:
        """Return a view of the shards in which the test part's own labels count too."""
        return replace(self, labels=sorted(self.manifest.labels))

    def for_folds(self) -> Self:
        """Return a view of the documents that may be held out."""
        return replace(self, has_suggested=self.folds_suggested)

    def tokenizer(self) -> Tokenizer:
        """Read the tokenizer that made the shards' token ids."""
        return Tokenizer.load(self.folder / TOKENIZER)

    def vectors(self) -> np.ndarray | None:
        """Return the vocabulary's pretrained vectors, if it has any."""
        has_vectors = any(stored.file == VECTORS for stored in self.manifest.files)
        return read_arrays(self.folder / VECTORS)["vectors"] if has_vectors else None

    def split(self, name: str) -> Split:
        """Return what the manifest says of the part "train", "valid" or "test"."""
        if name not in self.manifest.splits:
            known = ", ".join(self.manifest.splits)
            raise StorageError(f"{self.folder} has no {name!r} part. Choose one of: {known}.")
        return self.manifest.splits[name]

    def label_counts(self, split: str) -> np.ndarray:
        """Return int[labels]: how many of a part's documents have each label."""
        counts = self.split(split).labels
        return np.array([counts[name] for name in self.labels])

    def frequencies(self) -> np.ndarray:
        """Return float[labels]: the share of training documents that have each, never 0 or 1."""
        return (self.label_counts("train") + 0.5) / (self.split("train").documents + 1)

    def documents(self, *splits: str) -> Iterator[Document]:
        """Stream the documents of one part or several, in the corpus's order."""
        for _, cells in self._rows(splits, ["id", "text", "labels"]):
            labels, is_suggested = tuple(cells["labels"]), cells.get("suggested", False)
            yield Document(cells["id"], cells["text"], labels, is_suggested=is_suggested)

    def sample(self, split: str, most: int) -> Iterator[Document]:
        """Stream up to `most` of a part's documents, evenly spaced."""
        stride = math.ceil(self.split(split).documents / most)
        for _, cells in self._rows([split], ["id", "text", "labels"], stride):
            yield Document(cells["id"], cells["text"], tuple(cells["labels"]))

    def suggested(self) -> Iterator[Document]:
        """Stream the training documents that `for_folds` passes over."""
        if self.manifest.summary.suggested and not self.folds_suggested:
            yield from (document for document in self.documents("train") if document.is_suggested)

    def unlabelled(self) -> Iterator[Document]:
        """Stream the documents that were set aside, since nobody has labelled them yet."""
        if self.manifest.summary.unlabelled:
            with open_parquet(*self.readable(UNLABELLED)) as parquet:
                for group in range(parquet.num_row_groups):
                    for cells in parquet.read_row_group(group).to_pylist():
                        yield Document(cells["id"], cells["text"], is_labelled=False)

    def truth(self, *splits: str) -> Truth:
        """Return the rows of one part or several, and their labels."""
        rows = array("q")

        def label_lists() -> Iterator[list[str]]:
            for row, cells in self._rows(splits, ["labels"]):
                rows.append(row)
                yield cells["labels"]

        matrix, _ = label_matrix(label_lists(), self.labels)
        return Truth(np.array(rows), matrix)

    def ids(self, *splits: str) -> list[str]:
        """Return the ids of one part or several, in the corpus's order."""
        return [cells["id"] for _, cells in self._rows(splits, ["id"])]

    def ids_read_with(self, split: str) -> list[str]:
        """Return the ids of a part and of the others that came from the same files, in order."""
        ready_made = self.manifest.rows.keys() - {"train"}
        parts = [split] if split in ready_made else list(self.manifest.splits.keys() - ready_made)
        return self.ids(*parts)

    def is_valid(self, *splits: str) -> np.ndarray:
        """Return bool[documents] for `documents(*splits)`: True in the validation part."""
        return np.array([cells["split"] == "valid" for _, cells in self._rows(splits, [])])

    def text_keys(self, *splits: str) -> np.ndarray:
        """Return uint64[documents] for `documents(*splits)`: the `text_key` of each."""
        if self.manifest.settings.edition == FIRST_EDITION:
            return text_keys(self.documents(*splits))
        return np.array([cells["key"] for _, cells in self._rows(splits, ["key"])], np.uint64)

    def text_files(self) -> list[Path]:
        """Return the files that hold the texts, which show who may read those."""
        return [self.folder / DOCUMENTS]

    def readable(self, *names: str) -> list[Path]:
        """Return where to read some files. Those in a bucket are copied here, if there is room.

        They are checked each time, since no lock keeps others from replacing them.
        """
        paths = [self.folder / name for name in names]
        if not is_remote(self.folder):
            return paths
        stored = self.manifest.files_named(*names)
        self.verify(stored)
        if has_room(paths, sum(file.bytes for file in stored)):
            return [Path(os.fspath(path)) for path in paths]
        return paths

    def verify(self, files: Iterable[StoredFile] | None = None) -> None:
        """Check the size and hash of some files or all: TensorFlow reads a cut shard as short."""
        remedy = (
            "Write the shards again from their source with: "
            f"python -m textclf.shard shard.dir={shlex.quote(str(self.folder))}"
        )
        verify_files(self.folder, self.manifest.all_files if files is None else files, remedy)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Keep other commands from replacing the shards, and name any damage behind a failure."""
        with locked(self.folder, shared=True):
            if self.open(self.folder).manifest.fingerprint != self.manifest.fingerprint:
                raise StorageError(f"{self.folder} was just replaced. Run the command again.")
            try:
                yield
            except Unreachable:
                raise
            except Exception:
                self.verify()
                raise

    def _rows(
        self, splits: Sequence[str], columns: list[str], stride: int = 1
    ) -> Iterator[tuple[int, dict[str, Any]]]:
        first_row = rows_of_splits = 0
        marks = ["split", "suggested"] if self.manifest.summary.suggested else ["split"]
        with open_parquet(*self.readable(DOCUMENTS)) as parquet:
            for group in range(parquet.num_row_groups):
                table = parquet.read_row_group(group, [*columns, *marks])
                is_chosen = np.isin(table["split"].to_numpy(), splits)
                if "suggested" in marks and not self.has_suggested:
                    is_chosen &= ~table["suggested"].to_numpy() | (
                        table["split"].to_numpy() != "train"
                    )
                chosen = np.flatnonzero(is_chosen)
                skipped, rows_of_splits = -rows_of_splits % stride, rows_of_splits + len(chosen)
                chosen = chosen[skipped::stride]
                cells = table.take(chosen).to_pylist()
                yield from zip((first_row + chosen).tolist(), cells, strict=True)
                first_row += len(table)
