"""Read the file given to `predict` or `evaluate`, if possible as the run's own was read."""

from collections.abc import Iterator
from pathlib import Path

from textclf import console
from textclf.config import Config
from textclf.corpus.columns import Layout
from textclf.corpus.document import Document
from textclf.corpus.reader import Reader
from textclf.corpus.rejects import rejecting
from textclf.storage import read_json
from textclf.workflows import runs


def training_layout(run: Path) -> Layout | None:
    if not (run / runs.SETTINGS).exists():
        return None
    stored = read_json(run / runs.SETTINGS, runs.FORMAT_VERSION)["shards"].get("layout")
    return Layout.restored(stored) if stored else None


def read_all(reader: Reader, config: Config) -> Iterator[Document]:
    with rejecting(config.data.rejects) as reject:
        yield from reader.documents(reject)
    for note in reader.notes:
        console.warn(note)
