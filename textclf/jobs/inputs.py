"""Read what a command is given, as far as possible as the model's own corpus was read."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from queue import Queue
from threading import Thread
from typing import NamedTuple

from textclf.config import Config
from textclf.corpus.documents import Document, Documents, gather
from textclf.corpus.files import display_names, find_files
from textclf.corpus.label_files import DESCRIPTIONS_KEY, read_descriptions
from textclf.corpus.reader import Reader
from textclf.corpus.rejects import rejecting
from textclf.corpus.revisions import Revisions
from textclf.corpus.source import SplitColumn
from textclf.corpus.standard_input import StandardInput
from textclf.errors import ConfigError, TextclfError
from textclf.runs.export import Export
from textclf.runs.run import Run
from textclf.runs.side_files import side_files
from textclf.runs.stored_model import StoredModel
from textclf.system import log
from textclf.system.outputs import File, Inputs, Output
from textclf.system.storage import user_path

STREAM = "-"  # standard input or output
_STANDARD_INPUT = Path("/dev/stdin")
_MOST_WAITING = 2048


def open_reader(
    files: list[Path],
    source: StoredModel | None,
    config: Config,
    labelled: bool,
    names: Mapping[Path, str] | None = None,
    split_column: SplitColumn | None = None,
) -> Reader:
    """Detect the files' layout. Those of the run's own corpus get the ids they had in training."""
    layout = source.layout() if source else None
    data = config.data
    if config.keep_columns and not labelled:  # Every row is given back.
        data = data.model_copy(update={"merge_rows": False})
    return Reader(files, data, labelled, layout, split_column, names or _names(files, source))


def open_revisions(
    groups: list[list[Path]], source: StoredModel | None, config: Config
) -> Reader | Revisions:
    """Open labelled files, of which each group corrects those before it."""
    if len(groups) == 1:
        return open_reader(groups[0], source, config, labelled=True)
    names = _names([path for files in groups for path in files], source)
    return Revisions(groups, config.data, source.layout() if source else None, None, names)


def read_all(reader: Reader | Revisions, config: Config) -> Iterator[Documents]:
    """Stream the documents, and then print the reader's warnings."""
    with rejecting(config.data.rejects) as reject:
        yield from reader.batches(reject, config.keep_columns)
    for note in reader.notes:
        log.warn(note)


def files_read(
    config: Config, source: StoredModel | None, files: Iterable[File], output: Path | None
) -> Inputs:
    """Return all that a command reads or stems from, none of which `output` may replace."""
    named = [user_path(name) for name in (config.data.rejects, config.file) if name]
    named += side_files(config.flat())
    inputs: dict[str, Iterable[File]] = {"the input": [*files, *named]}
    if source:
        inputs["the run's corpus"] = source.corpus_files(output)
        inputs["part of the model"] = source.own_files()
    return inputs


def output_folder(
    config: Config,
    source: StoredModel | None,
    files: list[Path],
    outputs_in: Callable[[Path], list[Output]],
) -> Path | None:
    """Return the folder that `output` names, if the command's files may be written there."""
    if not config.output:
        return None
    folder = user_path(config.output)
    if Run(folder).has_model or Run(folder).is_started or Export(folder).is_finished:
        raise ConfigError(f"output={folder} is a run, whose scores stay. Name another folder.")
    if folder.is_file():
        raise ConfigError(f"output={folder} is a file, and a folder is written. Name another.")
    for output in outputs_in(folder):
        output.check(files_read(config, source, files, folder), config.overwrite)
    return folder


def label_descriptions(source: StoredModel, labels: list[str]) -> dict[str, str]:
    """Return each label with what the run's file of descriptions says of it, if that is there."""
    described: dict[str, str] = {}
    with suppress(TextclfError, OSError):
        if record := source.training_record():
            described = read_descriptions(labels, record.settings.keys[DESCRIPTIONS_KEY])
    return {label: described.get(label, "") for label in labels}


def _names(files: list[Path], source: StoredModel | None) -> dict[Path, str]:
    own = display_names(list(source.corpus_files(files[0])) if source else [])
    in_training = {path.resolve(): name for path, name in own.items()}
    return {p: in_training.get(p.resolve(), name) for p, name in display_names(files).items()}


class Input(NamedTuple):
    """Documents that can be read once."""

    groups: Iterable[Iterable[Documents]]  # Answers are flushed after each.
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


def open_input(config: Config, source: StoredModel, files: list[Path]) -> Input:
    """Open the `input_files`. A table on standard input is saved first, and read as any file."""
    if config.text is not None:
        return Input([gather([Document("1", config.text, own_row={"text": config.text})])])
    if files != [_STANDARD_INPUT]:
        reader = open_reader(files, source, config, labelled=False)
        return Input([read_all(reader, config)], reader)
    if sys.stdin.isatty():
        log.info("Type one text a line, and Ctrl-D to end. For a file, add input=FILE.")
    stream = StandardInput(config.data, source.layout())
    if stream.has_document_a_line:
        return Input(_as_they_arrive(stream.documents()))
    copy = stream.save_to_file()
    reader = open_reader([copy], source, config, labelled=False, names={copy: ""})
    return Input([read_all(reader, config)], reader)


def _as_they_arrive(documents: Iterable[Document]) -> Iterator[Iterator[Documents]]:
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
        yield gather([item for item in items if isinstance(item, Document)])
        if isinstance(items[-1], Exception):
            raise items[-1]
        if items[-1] is None:
            return
