"""A finished shard folder: its manifest, and the check of its files."""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from textclf.corpus.documents import Documents
from textclf.datasets.manifest import Manifest, Split
from textclf.datasets.tables import documents_in
from textclf.datasets.tfrecords import decode_tokens, read_records
from textclf.errors import Damaged, StorageError, Unreachable
from textclf.system.locks import locked
from textclf.system.parquet import open_parquet
from textclf.system.records import StoredFile, verify_files
from textclf.system.remote import is_remote
from textclf.system.remote.copies import has_room, local_copy
from textclf.system.storage import read_arrays
from textclf.text.tokenizer import Tokenizer

MANIFEST = "manifest.json"
DOCUMENTS = "documents.parquet"
TOKENIZER = "tokenizer.json"
UNLABELLED = "unlabelled.parquet"
VECTORS = "vectors.npz"


@dataclass(frozen=True)
class Shards:
    """A prepared corpus."""

    folder: Path
    manifest: Manifest
    labels: list[str]  # that a model learns, in order. One found only in the test part is not.
    described: Sequence[str] = ()  # those of them that have a description and no example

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

    def with_described(self, labels: Iterable[str]) -> Self:
        """Return a view in which a model also has some labels that it knows by a description."""
        described = sorted({*labels} - {*self.manifest.labels_to_learn()})
        return replace(self, labels=sorted({*self.labels, *described}), described=described)

    @property
    def feature_columns(self) -> list[str]:
        """The columns whose cells the texts carry."""
        return list(self.manifest.layout.features) if self.manifest.layout else []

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
        return np.array([counts.get(name, 0) for name in self.labels])

    def token_ids(self, parts: Iterable[str], kept: slice = slice(None)) -> dict[int, bytes]:
        """Read some parts' records. Return the `kept` bytes of each row's int32 ids."""
        by_row: dict[int, bytes] = {}
        for path in self.readable(*(own.file for part in parts for own in self.split(part).shards)):
            with path.open("rb") as file:
                for example in read_records(file):
                    by_row.update((row, ids[kept]) for row, ids in decode_tokens(example))
        return by_row

    def unlabelled(self) -> Iterator[Documents]:
        """Stream the documents that were set aside, since nobody has labelled them yet."""
        if self.manifest.summary.unlabelled:
            with open_parquet(*self.readable(UNLABELLED)) as parquet:
                for number in range(parquet.num_row_groups):
                    yield documents_in(parquet.read_row_group(number))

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
            return list(map(local_copy, paths))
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
