"""Label a text, or a file or standard input as a stream."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from itertools import chain
from pathlib import Path
from queue import Queue
from threading import Thread
from typing import IO

from textclf.api.loading import open_run
from textclf.commands.inputs import read_all, training_layout
from textclf.config import Config
from textclf.corpus.document import Document
from textclf.corpus.files import find_files
from textclf.corpus.reader import Reader, read_standard_input
from textclf.errors import ConfigError, DataError
from textclf.model.classifier import Choice, Record
from textclf.model.prediction_files import KINDS, writing
from textclf.runs.run import find_run, read_settings
from textclf.system import console
from textclf.system.storage import replacing, user_path

_MOST_WAITING = 2048
_FEWEST_ROWS = 5
_BAR = 20


def run(config: Config) -> None:
    folder = find_run(config.run)
    source = config.input or config.data.path or "-"
    output = user_path(config.output) if config.output not in (None, "-") else None
    if output:
        _check_output(output, folder)
    groups: Iterable[Iterable[Document]]
    if config.text is not None:
        if source != "-":
            raise ConfigError("Both a text and a file were given. Leave out text or input.")
        groups = [[Document("1", config.text)]]
    elif source in ("-", "/dev/stdin"):
        if sys.stdin.isatty():
            console.say("Type one text a line, and Ctrl-D to end. For a file, add input=FILE.")
        groups = _as_they_arrive(read_standard_input(config.data, training_layout(folder)))
    else:
        files = find_files(source, "input" if config.input else "data.path")
        if output and output.exists() and any(map(output.samefile, files)):
            raise ConfigError(f"output={output} is the input. Name another file.")
        groups = [read_all(Reader(files, config.data, False, training_layout(folder)), config)]
    classifier = open_run(folder, config)
    # A count alone ignores the thresholds. One that the user asks for as well is obeyed.
    is_limited = bool(config.threshold.model_fields_set)
    choice = Choice(config.top_k, classifier.thresholds if is_limited else None, config.explain)
    if config.text is not None and not config.output:
        _show(next(classifier.records(chain(*groups), choice)))
        return
    kind, count = KINDS.get(output.suffix.lower()) if output else None, 0
    with (
        _opened(output) as file,
        writing(file, kind, classifier.labels, config.explain) as write,
        console.progress("Labelling") if output else nullcontext(lambda _: None) as advance,
    ):
        for group in groups:
            for record in classifier.records(group, choice):
                write(record)
                count += 1
                if count % 64 == 0:
                    advance(64)
            file.flush()
    where = f" into {output}, as {kind or 'JSON Lines'}" if output else ""
    console.say(f"Labelled {count:,} document{'s' * (count != 1)}{where}.")


def _check_output(output: Path, run: Path) -> None:
    made = read_settings(run).get("shards", {}).get("settings", {})
    for key in ("data.path", "data.valid_path", "data.test_path"):
        with suppress(DataError):  # The corpus is gone.
            if (
                made.get(key)
                and output.exists()
                and any(map(output.samefile, find_files(made[key])))
            ):
                raise ConfigError(f"output={output} is the run's corpus. Name another file.")
    if output.suffix.lower() in (".xlsx", ".xls", ".gz", ".zip"):
        console.warn(f"{output} will hold plain JSON Lines. Other endings are {', '.join(KINDS)}.")


def _show(record: Record) -> None:
    chosen, words = record["labels"], record.get("explanations", {})
    console.result(f"Labels: {', '.join(chosen)}\n" if chosen else "No label scores high enough.\n")
    rows = [
        [
            *("*" * (label in chosen), label, float(score), "#" * round(_BAR * score)),
            *[", ".join(word["word"] for word in words.get(label, []))] * bool(words),
        ]
        for rank, (label, score) in enumerate(record["scores"].items())
        if rank < _FEWEST_ROWS or label in chosen
    ]
    console.table(["", "label", "score", "", *["words"] * bool(words)], rows, left=(1, 3, 4))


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
