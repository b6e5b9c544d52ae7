"""List the documents that are most worth labelling or correcting next."""

import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from textclf.config import Config
from textclf.corpus.documents import Documents, exclude
from textclf.corpus.files import find_files
from textclf.corpus.layout import UNLABELLED
from textclf.corpus.revisions import holds_suggestions
from textclf.datasets.dataset import Dataset
from textclf.datasets.shards import Shards
from textclf.errors import ConfigError, DataError
from textclf.evaluation.suggestions import Suggestion, select, write_suggestions
from textclf.jobs.inputs import files_read, open_reader, read_all
from textclf.runs.finding import named_or_newest, open_bundle
from textclf.runs.run import Run
from textclf.runs.stored_model import StoredModel
from textclf.system import log
from textclf.system.file_formats import format_of
from textclf.system.outputs import Output
from textclf.system.permissions import inherit_mode, no_more_readable_than
from textclf.system.remote import is_remote
from textclf.system.storage import user_path
from textclf.training.label_errors import likely_errors

_STANDARD_OUTPUT = "-"


class SuggestResult(NamedTuple):
    """What was listed, where, and by which model."""

    rows: list[Suggestion]
    path: Path | None  # None for standard output
    source: StoredModel


def suggest(config: Config) -> SuggestResult:
    """Write the documents to label or to check."""
    source = named_or_newest(config.run)
    name = config.input or config.data.path
    files = find_files(name, "input") if name else []
    if not files and (record := source.training_record()) and not record.metrics.parts:
        files = record.settings.shards.settings.sources()[UNLABELLED]  # of a first model
    path = None if config.output in (None, _STANDARD_OUTPUT) else user_path(config.output or "")
    format_of(path)  # refuses an ending that would mislead
    output = Output(path, "a file of suggestions")
    is_moved_aside = bool(path and path.is_file() and holds_suggestions(path))
    output.check(files_read(config, source, files, path), config.overwrite or is_moved_aside)
    shards = source.whole_shards()
    with no_more_readable_than(files or (shards.text_files() if shards else []), path or Path()):
        rows = _rows(source, shards, files, config)
        if path and is_moved_aside:
            _keep_earlier(path.resolve() if path.is_symlink() else path)
        with output.open() as file:
            write_suggestions(file, path, rows)
    return SuggestResult(rows, path, source)


def _rows(
    source: StoredModel, shards: Shards | None, files: list[Path], config: Config
) -> list[Suggestion]:
    """Choose the documents to check, or those to label."""
    bundle, count = open_bundle(source, config), config.suggest.count
    if config.suggest.errors:
        if files or not shards:
            raise ConfigError(
                "suggest.errors=true checks the corpus of a run, whose shards must be there. For "
                "another file, type: python -m textclf.evaluate data.path=FILE"
            )
        return likely_errors(Run(source.folder), Dataset.of(shards), bundle.model, config)
    bundle.model.prepare()
    if rows := select(bundle, _unlabelled(files, source, shards, config), count):
        return rows
    raise DataError("Every document there is labelled already. Name others with input=FILE.")


def _keep_earlier(output: Path) -> None:
    """Move earlier suggestions aside, since they may hold a person's corrections."""
    names = (output.with_stem(f"{output.stem}.earlier-{n}") for n in itertools.count(1))
    kept = output.rename(next(name for name in names if not name.exists()))
    if not is_remote(output):
        output.touch()
        inherit_mode(output, kept)
    log.warn(f"{output} was there already, and is now {kept}.")


def _unlabelled(
    files: list[Path], source: StoredModel, shards: Shards | None, config: Config
) -> Iterable[Documents]:
    """Return the documents to choose from, less those whose texts the run has labels for."""
    if files:
        documents = read_all(open_reader(files, source, config, labelled=False), config)
    elif shards and shards.manifest.summary.unlabelled:
        documents = shards.unlabelled()
    else:
        raise DataError(
            f"{source.folder} has no unlabelled documents of its own. Name some with input=FILE, "
            "or train with data.blank_labels=unlabelled."
        )
    if not shards:
        return documents
    return exclude(documents, Dataset.of(shards).keys)
