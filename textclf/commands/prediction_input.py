"""The documents that `predict` labels: one text, files, or standard input as it arrives."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from queue import Queue
from threading import Thread
from typing import NamedTuple

from textclf.commands.inputs import open_reader, read_all
from textclf.config import Config
from textclf.corpus.document import Document
from textclf.corpus.files import find_files
from textclf.corpus.reader import Reader
from textclf.corpus.standard_input import StandardInput
from textclf.errors import ConfigError
from textclf.runs.export import Export
from textclf.runs.run import Run
from textclf.system import console

STREAM = "-"  # standard input or output
_STANDARD_INPUT = Path("/dev/stdin")
_MOST_WAITING = 2048


class Input(NamedTuple):
    """Documents that can be read once."""

    groups: Iterable[Iterable[Document]]  # Answers are flushed after each.
    reader: Reader | None = None  # if they come from files


def input_files(config: Config) -> list[Path]:
    """Return the files that the keys name, which may be standard input, or none for one text."""
    name = config.input or config.data.path or STREAM
    if config.text is not None:
        if name != STREAM:
            raise ConfigError("Both a text and a file were given. Leave out text or input.")
        return []
    if name in (STREAM, str(_STANDARD_INPUT)):
        return [_STANDARD_INPUT]
    return find_files(name, "input" if config.input else "data.path")


def open_input(config: Config, source: Run | Export, files: list[Path]) -> Input:
    """Open the `input_files`. A table on standard input is saved first, and read as any file."""
    if config.text is not None:
        return Input([[Document("1", config.text, columns={"text": config.text})]])
    if files != [_STANDARD_INPUT]:
        reader = open_reader(files, source, config, labelled=False)
        return Input([read_all(reader, config)], reader)
    if sys.stdin.isatty():
        console.say("Type one text a line, and Ctrl-D to end. For a file, add input=FILE.")
    stream = StandardInput(config.data, source.layout())
    if stream.has_document_a_line:
        return Input(_as_they_arrive(stream.documents()))
    copy = stream.saved()
    reader = open_reader([copy], source, config, labelled=False, names={copy: ""})
    return Input([read_all(reader, config)], reader)


def _as_they_arrive(documents: Iterable[Document]) -> Iterator[list[Document]]:
    """Group whatever has been read, so that a slow writer gets answers and a fast one batches."""
    queue: Queue[Document | Exception | None] = Queue(_MOST_WAITING)  # None ends it

    def read() -> None:
        try:
            for document in documents:
                queue.put(document)
            queue.put(None)
        except Exception as error:
            queue.put(error)

    Thread(target=read, daemon=True).start()
    while True:
        items = [queue.get() for _ in range(max(queue.qsize(), 1))]
        yield [item for item in items if isinstance(item, Document)]
        if isinstance(items[-1], Exception):
            raise items[-1]
        if items[-1] is None:
            return
