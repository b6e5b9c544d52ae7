"""The `suggest` command."""

import itertools
from collections.abc import Iterable
from pathlib import Path

from textclf.commands.inputs import open_reader, read_all
from textclf.commands.next_steps import training_with
from textclf.commands.outputs import check_not_overwritten, open_output
from textclf.config import Config
from textclf.corpus.document import Document
from textclf.corpus.files import find_files
from textclf.errors import ConfigError, DataError
from textclf.evaluation.selection import suggest
from textclf.evaluation.suggestion_files import write_suggestions
from textclf.runs.export import Export
from textclf.runs.finding import named_or_newest, open_model
from textclf.runs.run import Run
from textclf.shards.folder import Shards, text_hashes, with_texts
from textclf.shards.part_names import PARTS
from textclf.system import console
from textclf.system.file_formats import format_of
from textclf.system.storage import user_path
from textclf.training.auditing import likely_errors
from textclf.training.continuing import whole_shards

_STANDARD_OUTPUT = "-"


def run(config: Config) -> None:
    """Write the documents to label or to check, and say how to train with them."""
    source = named_or_newest(config.run)
    name = config.input or config.data.path
    files = find_files(name, "input") if name else []
    output = _output(config, source, files)
    shards = whole_shards(source) if isinstance(source, Run) else None
    model, count = open_model(source, config), config.suggest.count
    if config.suggest.errors:
        if files or not (shards and isinstance(source, Run)):
            raise ConfigError(
                "suggest.errors=true checks the corpus of a run, whose shards must be there. For "
                "another file, type: python -m textclf.evaluate data.path=FILE"
            )
        rows = likely_errors(source, shards, model, config)
    else:
        model.prepare()
        rows = suggest(model, _unlabelled(files, source, shards, config), count)
        if not rows:
            raise DataError(
                "Every document there is labelled already. Name others with input=FILE."
            )
    if output:
        _keep_earlier(output)
    with open_output(output) as file:
        write_suggestions(file, output, rows)
    console.say(
        f"Listed {len(rows):,} documents{f' in {output}' if output else ''}, the best first."
    )
    if len(rows) < count and not config.suggest.errors:
        console.say("The others are labelled already, or nearly the same as one of these.")
    if output and isinstance(source, Run) and source.is_started:
        console.say(
            "Correct their labels, delete the rows that you have not checked, and type:\n"
            f"  {training_with(source, output)}"
        )


def _output(config: Config, source: Run | Export, files: list[Path]) -> Path | None:
    output = None if config.output in (None, _STANDARD_OUTPUT) else user_path(config.output or "")
    precious = {
        "the run's corpus": source.corpus_files(output),
        "part of the model": source.own_files(),
    }
    check_not_overwritten(output, precious | {"the input": files})
    format_of(output)  # refuses an ending that would mislead
    return output


def _keep_earlier(output: Path) -> None:
    """Move a file of that name aside, since it may hold a person's corrections."""
    if output.is_file() and not output.is_symlink() and output.stat().st_size:
        names = (output.with_stem(f"{output.stem}.earlier-{n}") for n in itertools.count(1))
        kept = output.rename(next(name for name in names if not name.exists()))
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
    return with_texts(documents, text_hashes(shards.documents(*PARTS)), is_wanted=False)
