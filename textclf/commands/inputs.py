"""Read the file given to `predict` or `evaluate`, if possible as the run's own was read."""

from collections.abc import Iterator
from pathlib import Path

from textclf.config import Config
from textclf.corpus.columns import Layout
from textclf.corpus.document import Document
from textclf.corpus.reader import Reader
from textclf.corpus.rejects import rejecting
from textclf.runs.export import describe_export, is_export
from textclf.runs.run import read_settings
from textclf.system import console


def training_layout(run: Path) -> Layout | None:
    facts = describe_export(run) if is_export(run) else read_settings(run).get("shards", {})
    return Layout.restored(facts["layout"]) if facts.get("layout") else None


def read_all(reader: Reader, config: Config) -> Iterator[Document]:
    with rejecting(config.data.rejects) as reject:
        yield from reader.documents(reject)
    for note in reader.notes:
        console.warn(note)
