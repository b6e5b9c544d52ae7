"""List the documents that are most worth labelling or correcting next."""

import itertools
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from textclf.config import Config
from textclf.corpus.documents import Documents, exclude
from textclf.corpus.files import find_files
from textclf.corpus.layout import UNLABELLED
from textclf.corpus.rejects import pass_over
from textclf.corpus.revisions import holds_suggestions
from textclf.datasets.dataset import Dataset
from textclf.datasets.shards import Shards
from textclf.errors import ConfigError, DataError, Unreachable
from textclf.evaluation.suggestion_files import Suggestion, own_cells, write_suggestions
from textclf.evaluation.suggestions import select
from textclf.jobs.inputs import files_read, label_descriptions, open_reader, read_all
from textclf.model.bundle import Bundle
from textclf.runs.finding import named_or_newest, open_bundle
from textclf.runs.run import Run
from textclf.runs.stored_model import StoredModel
from textclf.system import log
from textclf.system.file_formats import SPREADSHEET_FORMATS, format_of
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
        bundle = open_bundle(source, config)
        rows = _rows(source, bundle, shards, files, config)
        if format_of(path) in SPREADSHEET_FORMATS and (own := files or _own_files(source)):
            rows = _with_own_columns(rows, own, source, config)
        if path and is_moved_aside:
            _keep_earlier(path.resolve() if path.is_symlink() else path)
        with output.open() as file:
            write_suggestions(file, path, rows, label_descriptions(source, bundle.model.labels))
    return SuggestResult(rows, path, source)


def _rows(
    source: StoredModel, bundle: Bundle, shards: Shards | None, files: list[Path], config: Config
) -> list[Suggestion]:
    """Choose the documents to check, or those to label."""
    count = config.suggest.count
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


def _own_files(source: StoredModel) -> list[Path]:
    """Return the files that a run's unlabelled documents came from, if they are still there."""
    with suppress(DataError, Unreachable):
        if record := source.training_record():
            sources = record.settings.shards.settings.sources()
            files = sources.get(UNLABELLED) or sources["train"]
            return [path for path in files if not holds_suggestions(path)]
    return []


def _with_own_columns(
    rows: list[Suggestion], files: list[Path], source: StoredModel, config: Config
) -> list[Suggestion]:
    """Read the user's files again, for the other cells of the rows that were chosen."""
    wanted = {(row.id, row.text) for row in rows}
    found: dict[tuple[str, str], dict[str, str]] = {}
    with log.quiet(), suppress(DataError):  # They have changed, and the rows do without.
        reader = open_reader(files, source, config, labelled=False)
        for batch in reader.batches(pass_over, keeps_own_rows=True):
            if not own_cells(next(iter(batch)), reader.layout):
                break
            chosen = (own for own in batch if (own.id, own.text) in wanted)
            found |= {(own.id, own.text): own_cells(own, reader.layout) for own in chosen}
    return [row._replace(cells={**found.get((row.id, row.text), {}), **row.cells}) for row in rows]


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
