"""Read the files given to a command, as far as possible as the model's own corpus was read."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from textclf.config import Config
from textclf.corpus.document import Document
from textclf.corpus.files import display_names
from textclf.corpus.reader import Reader
from textclf.corpus.rejects import rejecting
from textclf.corpus.revisions import Revisions
from textclf.runs.export import Export
from textclf.runs.run import Run
from textclf.system import console
from textclf.system.outputs import File, Inputs
from textclf.system.storage import user_path


def open_reader(
    files: list[Path],
    source: Run | Export | None,
    config: Config,
    labelled: bool,
    names: Mapping[Path, str] | None = None,
) -> Reader:
    """Detect the files' layout. Those of the run's own corpus get the ids they had in training."""
    layout = source.layout() if source else None
    data = config.data
    if config.keep_columns and not labelled:  # Every row is given back.
        data = data.model_copy(update={"merge_rows": False})
    return Reader(files, data, labelled, layout, None, names or _names(files, source))


def open_revisions(
    groups: list[list[Path]], source: Run | Export | None, config: Config
) -> Reader | Revisions:
    """Open labelled files, of which each group corrects those before it."""
    if len(groups) == 1:
        return open_reader(groups[0], source, config, labelled=True)
    names = _names([path for files in groups for path in files], source)
    return Revisions(groups, config.data, source.layout() if source else None, None, names)


def read_all(reader: Reader | Revisions, config: Config) -> Iterator[Document]:
    """Stream the documents, and then print the reader's warnings."""
    with rejecting(config.data.rejects) as reject:
        if config.keep_columns and isinstance(reader, Reader):
            yield from reader.rows(reject, with_columns=True)
        else:
            yield from reader.rows(reject)
    for note in reader.notes:
        console.warn(note)


def files_read(
    config: Config, source: Run | Export | None, files: Iterable[File], output: Path | None
) -> Inputs:
    """Return all that a command reads or stems from, none of which `output` may replace."""
    keys = config.threshold.rules, config.labels.map, config.labels.hierarchy, config.data.rejects
    named = [user_path(name) for name in (*keys, config.layers.file_name) if name]
    inputs: dict[str, Iterable[File]] = {"the input": [*files, *named]}
    if source:
        inputs["the run's corpus"] = source.corpus_files(output)
        inputs["part of the model"] = source.own_files()
    return inputs


def _names(files: list[Path], source: Run | Export | None) -> dict[Path, str]:
    own = display_names(list(source.corpus_files(files[0])) if source else [])
    in_training = {path.resolve(): name for path, name in own.items()}
    return {p: in_training.get(p.resolve(), name) for p, name in display_names(files).items()}
