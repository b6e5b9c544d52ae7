"""Label a file or standard input, as a stream."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from queue import Queue
from threading import Thread
from typing import IO

import orjson

from textclf import console
from textclf.config import Config
from textclf.corpus.document import Document
from textclf.corpus.files import find_files
from textclf.corpus.reader import Reader, read_standard_input
from textclf.errors import ConfigError
from textclf.storage import replacing, user_path
from textclf.workflows.loading import open_run
from textclf.workflows.reading import read_all, training_layout
from textclf.workflows.runs import find_run

_MOST_WAITING = 2048
_JSON_LINE = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE


def run(config: Config) -> None:
    folder = find_run(config.run)
    source = config.input or config.data.path or "-"
    output = user_path(config.output) if config.output not in (None, "-") else None
    groups: Iterable[Iterable[Document]]
    if source in ("-", "/dev/stdin"):
        if sys.stdin.isatty():
            console.say("Type one text a line, and Ctrl-D to end. For a file, add input=FILE.")
        groups = _as_they_arrive(read_standard_input(config.data, training_layout(folder)))
    else:
        files = find_files(source, "input" if config.input else "data.path")
        if output and output.exists() and any(map(output.samefile, files)):
            raise ConfigError(f"output={output} is the input. Name another file.")
        groups = [read_all(Reader(files, config.data, False, training_layout(folder)), config)]
    classifier = open_run(folder, config)
    count = 0
    with _opened(output) as sink:
        for group in groups:
            for record in classifier.records(group):
                sink.write(orjson.dumps(record, option=_JSON_LINE))
                count += 1
            sink.flush()
    console.say(f"Labelled {count:,} documents{f' into {output}' if output else ''}.")


@contextmanager
def _opened(output: Path | None) -> Iterator[IO[bytes]]:
    if output is None:
        yield sys.stdout.buffer
    elif output.is_symlink() or (output.exists() and not output.is_file()):  # as /dev/stdout is
        with output.open("wb") as file:
            yield file
    else:
        with replacing(output) as partial, partial.open("wb") as file:
            yield file


def _as_they_arrive(documents: Iterable[Document]) -> Iterator[list[Document]]:
    """Group whatever has been read, so that a slow writer gets answers and a fast one batches."""
    queue: Queue[Document | Exception | None] = Queue(_MOST_WAITING)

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
