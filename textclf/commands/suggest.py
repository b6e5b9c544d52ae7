"""The `suggest` command."""

import itertools
from collections.abc import Iterable
from pathlib import Path

from textclf.commands.inputs import files_read, open_reader, read_all
from textclf.commands.next_steps import training_with
from textclf.config import Config
from textclf.corpus.document import Document
from textclf.corpus.exports.suggestions import CHECKED
from textclf.corpus.files import find_files
from textclf.corpus.identity import with_texts
from textclf.corpus.revisions import holds_suggestions
from textclf.errors import ConfigError, DataError
from textclf.evaluation.selection import suggest
from textclf.evaluation.suggestion_files import Suggestion, write_suggestions
from textclf.runs.export import Export
from textclf.runs.finding import named_or_newest, open_model
from textclf.runs.run import Run
from textclf.shards.folder import Shards
from textclf.shards.part_names import PARTS
from textclf.system import console
from textclf.system.file_formats import format_of
from textclf.system.outputs import Output
from textclf.system.permissions import inherit_mode, no_more_readable_than
from textclf.system.storage import is_remote, user_path
from textclf.training.auditing import likely_errors

_STANDARD_OUTPUT = "-"


def run(config: Config) -> None:
    """Write the documents to label or to check, and say how to train with them."""
    source = named_or_newest(config.run)
    name = config.input or config.data.path
    files = find_files(name, "input") if name else []
    path = None if config.output in (None, _STANDARD_OUTPUT) else user_path(config.output or "")
    format_of(path)  # refuses an ending that would mislead
    output = Output(path, "a file of suggestions")
    is_moved_aside = bool(path and path.is_file() and holds_suggestions(path))
    output.check(files_read(config, source, files, path), config.overwrite or is_moved_aside)
    shards = source.whole_shards() if isinstance(source, Run) else None
    with no_more_readable_than(files or (shards.text_files() if shards else []), path or Path()):
        rows = _rows(source, shards, files, config)
        if path and is_moved_aside:
            _keep_earlier(path.resolve() if path.is_symlink() else path)
        with output.open() as file:
            write_suggestions(file, path, rows)
    console.say(f"Listed {len(rows):,} documents{f' in {path}' if path else ''}, the best first.")
    if len(rows) < config.suggest.count and not config.suggest.errors:
        console.say("The others are labelled already, or nearly the same as one of these.")
    if path and isinstance(source, Run) and source.is_started:
        console.say(
            f"Correct the labels that are wrong, mark the right ones in the column {CHECKED}, and "
            f"type:\n  {training_with(source, path)}"
        )


def _rows(
    source: Run | Export, shards: Shards | None, files: list[Path], config: Config
) -> list[Suggestion]:
    """Choose the documents to check, or those to label."""
    model, count = open_model(source, config), config.suggest.count
    if config.suggest.errors:
        if files or not (shards and isinstance(source, Run)):
            raise ConfigError(
                "suggest.errors=true checks the corpus of a run, whose shards must be there. For "
                "another file, type: python -m textclf.evaluate data.path=FILE"
            )
        return likely_errors(source, shards, model, config)
    model.prepare()
    if rows := suggest(model, _unlabelled(files, source, shards, config), count):
        return rows
    raise DataError("Every document there is labelled already. Name others with input=FILE.")


def _keep_earlier(output: Path) -> None:
    """Move earlier suggestions aside, since they may hold a person's corrections."""
    names = (output.with_stem(f"{output.stem}.earlier-{n}") for n in itertools.count(1))
    kept = output.rename(next(name for name in names if not name.exists()))
    if not is_remote(output):
        output.touch()
        inherit_mode(output, kept)
    console.warn(f"{output} was there already, and is now {kept}.")


def _unlabelled(
    files: list[Path], source: Run | Export, shards: Shards | None, config: Config
) -> Iterable[Document]:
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
    return with_texts(documents, shards.text_keys(*PARTS), is_wanted=False)
