"""Read the files given to a command, as far as possible as the model's own corpus was read."""

from collections.abc import Iterator
from pathlib import Path

from textclf.config import Config
from textclf.corpus.document import Document
from textclf.corpus.files import display_names
from textclf.corpus.reader import Reader
from textclf.corpus.rejects import rejecting
from textclf.runs.export import Export
from textclf.runs.run import Run
from textclf.system import console


def open_reader(
    files: list[Path], source: Run | Export | None, config: Config, labelled: bool
) -> Reader:
    """Detect the files' layout. Those of the run's own corpus get the ids they had in training."""
    if not source:
        return Reader(files, config.data, labelled)
    in_training = {p.resolve(): name for p, name in display_names(source.corpus_files()).items()}
    names = {p: in_training.get(p.resolve(), name) for p, name in display_names(files).items()}
    return Reader(files, config.data, labelled, source.layout(), None, names)


def read_all(reader: Reader, config: Config) -> Iterator[Document]:
    """Stream the documents, and then print the reader's warnings."""
    with rejecting(config.data.rejects) as reject:
        yield from reader.documents(reject)
    for note in reader.notes:
        console.warn(note)
