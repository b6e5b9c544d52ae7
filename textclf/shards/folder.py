"""A shard folder: reading its manifest, checking its files, and replacing them safely."""

import hashlib
import shlex
import shutil
from array import array
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow.parquet as pq
from scipy import sparse

from textclf.corpus.document import Document
from textclf.errors import StorageError
from textclf.scoring.outcome import label_matrix
from textclf.system.storage import claimed, locked, read_arrays, read_json, sha256, sync, write_json
from textclf.text.tokenizer import Tokenizer

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
DOCUMENTS = "documents.parquet"
TOKENIZER = "tokenizer.json"
VECTORS = "vectors.npz"
_SCRATCH = ".textclf-scratch"
_JOURNAL = ".textclf-files.json"


def describe_file(path: Path) -> dict[str, Any]:
    return {"file": path.name, "bytes": path.stat().st_size, "sha256": sha256(path)}


def _entries(manifest: dict[str, Any]) -> list[dict[str, Any]]:
    shards = [shard for split in manifest["splits"].values() for shard in split["shards"]]
    return manifest["files"] + shards


@dataclass(frozen=True)
class Shards:
    """A finished shard folder."""

    folder: Path
    manifest: dict[str, Any]

    @classmethod
    def open(cls, folder: Path) -> Self:
        if not (folder / MANIFEST).is_file():
            raise StorageError(
                f"{folder} holds no finished shards. "
                f"Make them with: python -m textclf.shard data.path=FILE shard.dir={folder}"
            )
        manifest = read_json(folder / MANIFEST, FORMAT_VERSION)
        if not {"fingerprint", "splits", "files"} <= manifest.keys():
            raise StorageError(f"{folder / MANIFEST} is not textclf's. Choose another shard.dir.")
        return cls(folder, manifest)

    @property
    def labels(self) -> list[str]:
        return sorted(self.manifest["labels"])

    def tokenizer(self) -> Tokenizer:
        return Tokenizer.load(self.folder / TOKENIZER)

    def vectors(self) -> np.ndarray | None:
        """Return the vocabulary's pretrained vectors, if it has any."""
        has_vectors = any(entry["file"] == VECTORS for entry in self.manifest["files"])
        return read_arrays(self.folder / VECTORS)["vectors"] if has_vectors else None

    def split(self, name: str) -> dict[str, Any]:
        if name not in self.manifest["splits"]:
            known = ", ".join(self.manifest["splits"])
            raise StorageError(f"{self.folder} has no {name!r} part. Choose one of: {known}.")
        return self.manifest["splits"][name]

    def verify(self) -> None:
        """Check every file's size and hash: TensorFlow reads a cut shard as a short one."""
        for entry in _entries(self.manifest):
            path = self.folder / entry["file"]
            if not path.is_file():
                fault = "is missing"
            elif path.stat().st_size != entry["bytes"]:
                fault = f"has {path.stat().st_size:,} bytes instead of {entry['bytes']:,}"
            elif sha256(path) != entry["sha256"]:
                fault = "has changed since it was written"
            else:
                continue
            raise StorageError(
                f"{path} {fault}. Write the shards again from their source with: "
                f"python -m textclf.shard shard.dir={shlex.quote(str(self.folder))}"
            )

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keep other commands from replacing the shards, and name any damage behind a failure."""
        with locked(self.folder, shared=True):
            if self.open(self.folder).manifest["fingerprint"] != self.manifest["fingerprint"]:
                raise StorageError(f"{self.folder} was just replaced. Run the command again.")
            try:
                yield
            except Exception:
                self.verify()
                raise

    def documents(self, split: str) -> Iterator[Document]:
        """Stream a part's documents in the corpus's order."""
        for _, values in self._rows(split, ["id", "text", "labels"]):
            yield Document(values["id"], values["text"], tuple(values["labels"]))

    def truth(self, split: str) -> tuple[np.ndarray, sparse.csr_array]:
        """Return a part's rows in order, and their labels as 0/1 [documents, labels]."""
        rows = array("q")

        def lists() -> Iterator[list[str]]:
            for row, values in self._rows(split, ["labels"]):
                rows.append(row)
                yield values["labels"]

        matrix = label_matrix(lists(), self.labels)[0]
        return np.array(rows), matrix

    def count_in_training(self, documents: Iterable[Document]) -> int:
        """Count the documents whose text is in the training part."""

        def hashes(own: Iterable[Document]) -> np.ndarray:
            digests = (hashlib.sha256(document.text.encode()).digest()[:8] for document in own)
            return np.fromiter(map(int.from_bytes, digests), np.uint64)

        return int(np.isin(hashes(documents), hashes(self.documents("train"))).sum())

    def _rows(self, split: str, columns: list[str]) -> Iterator[tuple[int, dict[str, Any]]]:
        first = 0
        with (self.folder / DOCUMENTS).open("rb") as file:
            parquet = pq.ParquetFile(file)
            for group in range(parquet.num_row_groups):
                table = parquet.read_row_group(group, [*columns, "split"])
                chosen = np.flatnonzero(table["split"].to_numpy() == split)
                values = table.take(chosen).to_pylist()
                yield from zip((first + chosen).tolist(), values, strict=True)
                first += len(table)


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """Lock a shard folder, and yield a scratch folder in it from which to `publish`."""
    scratch = folder / _SCRATCH
    with claimed(folder):
        shutil.rmtree(scratch, ignore_errors=True)  # left by a run that was killed
        scratch.mkdir()
        try:
            yield scratch
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def publish(scratch: Path, manifest: dict[str, Any]) -> Shards:
    """Replace a folder's shards with those in `scratch`, and leave all other files alone.

    The manifest goes first and returns last. Meanwhile a journal names the files that are ours,
    so that a run after a crash may delete them.
    """
    folder = scratch.parent
    new = {entry["file"] for entry in _entries(manifest)}
    ours = set()
    if (folder / _JOURNAL).exists():
        ours |= set(read_json(folder / _JOURNAL, FORMAT_VERSION)["files"])
    if (folder / MANIFEST).exists():
        ours |= {entry["file"] for entry in _entries(Shards.open(folder).manifest)}
    for name in sorted(new - ours):
        if (folder / name).exists():
            raise StorageError(
                f"{folder / name} was not written by textclf. Move it, or choose another shard.dir."
            )
    write_json(folder / _JOURNAL, FORMAT_VERSION, {"files": sorted(ours | new)})
    (folder / MANIFEST).unlink(missing_ok=True)
    for name in ours - new:
        (folder / Path(name).name).unlink(missing_ok=True)
    for name in new:
        sync(scratch / name)
        (scratch / name).replace(folder / name)
    write_json(folder / MANIFEST, FORMAT_VERSION, manifest)
    (folder / _JOURNAL).unlink()
    return Shards.open(folder)
