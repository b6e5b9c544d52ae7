"""Write a run's model as an export, and check the export against it."""

import itertools
import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from textclf.config import Config, TokenizerConfig
from textclf.corpus.files import find_files
from textclf.datasets.dataset import Dataset
from textclf.errors import ConfigError, StorageError, TextclfError
from textclf.jobs.inputs import open_reader, read_all
from textclf.members import new_member_folder
from textclf.members.base import Hardware
from textclf.model.bundle import Bundle
from textclf.model.files import describe_bundle, load_bundle
from textclf.model.model import Model
from textclf.report.model_card import MODEL_CARD, write_model_card
from textclf.runs.export import (
    DOCKERFILE,
    EXPORT_DESCRIPTION,
    VALIDATION,
    Check,
    Export,
    write_container_files,
)
from textclf.runs.finding import learnt_texts, named_or_only, open_bundle
from textclf.runs.run import Run, sample_texts
from textclf.runs.side_files import side_files
from textclf.system import log
from textclf.system.folders import entries, files_in, replacing_folder
from textclf.system.outputs import Output
from textclf.system.permissions import no_more_readable_than
from textclf.system.storage import user_path
from textclf.text.texts import Texts

_MOST_WORDS = 5000  # in the one long text
TOLERANCE = 1e-4


class ExportResult(NamedTuple):
    """A finished export."""

    folder: Path
    check: Check


def export(config: Config) -> ExportResult:
    """Write a run as a folder that needs no TensorFlow, and check it against the run."""
    source = named_or_only(config.run)
    if not isinstance(source, Run):
        raise ConfigError(
            f"{source.folder} is an export already. Name the run that it was made from."
        )
    target = user_path(config.output) if config.output else source.default_export
    _check_replaceable(target, config.overwrite)
    # A GPU may round its products to TF32, and so be further from the model than the export is.
    bundle = open_bundle(source, config.with_keys({"device": "cpu"}))
    alone = bundle.alone if len(bundle.model.members) > 1 else {}
    bundle = replace(bundle, alone=alone, learnt=learnt_texts(source, bundle))
    return ExportResult(
        target, _write(source, bundle, _texts_to_check(source, config), target, config)
    )


def _texts_to_check(source: Run, config: Config) -> Texts:
    """Return real texts, an empty one, and one of the full length that a text is cut to."""
    texts = source.samples()
    if config.input:
        reader = open_reader(find_files(config.input, "input"), source, config, labelled=False)
        texts = sample_texts(read_all(reader, config))
    elif not texts and (shards := source.shards()):
        texts = sample_texts(Dataset.of(shards).part("valid").batches())
    if not texts:
        raise ConfigError(
            f"There are no texts to check {source.folder} on. Name some with input=FILE."
        )
    tokenizer = TokenizerConfig()
    if source.is_started:
        tokenizer = source.settings().shards.settings.tokenizer
    words = itertools.cycle(" ".join(texts).split())
    longest = " ".join(itertools.islice(words, min(tokenizer.max_tokens, _MOST_WORDS)))
    return Texts.concat([texts, Texts.of(["", longest], texts[:1].cells_by_row() * 2)])


def _check_replaceable(target: Path, overwrite: bool) -> None:
    """Accept a new or empty folder, or an earlier export, even damaged, with nothing added."""
    ours = Export(target).own_names()
    is_foreign = target.is_file() or entries(target) - ours
    if is_foreign or any(path.suffix != ".npz" for path in files_in(target / VALIDATION)):
        raise StorageError(
            f"{target} exists and is not export's work alone, so it will not be overwritten. "
            "Name a new folder with output=FOLDER."
        )
    for path in files_in(target):
        Output(path, "part of an export").check({}, overwrite=True)  # if it is write-protected
    for output in _editable(target):
        output.check({}, overwrite)
    if target.resolve() == Path.cwd():
        raise ConfigError("An export takes a whole folder. Name a new one, as in output=export.")


def _write(run: Run, bundle: Bundle, texts: Texts, target: Path, config: Config) -> Check:
    """Write an export, unless its scores for `texts` differ from the model's."""
    model = bundle.model
    expected = _scores(model, texts)
    with (
        no_more_readable_than(
            [*files_in(run.model_folders.model), *side_files(config.flat())], target
        ),
        replacing_folder(target, EXPORT_DESCRIPTION) as folder,
    ):
        written, further = Export(folder), {}
        for name, member in model.members.items():
            for file, other in member.export(
                new_member_folder(folder, name), config.export
            ).items():
                further[file] = model.with_members({name: other})
        describe_bundle(bundle, written.model_folders)
        read_back = load_bundle(written.model_folders, Hardware(threads=config.threads)).model
        copies = {next(iter(model.members.values())).main_file: read_back, **further}
        if config.export.saved_model and "saved_model" not in further:
            log.warn("No member of this model has a SavedModel, so none is written.")
        gaps = {}
        for file, copy in copies.items():
            gaps[file] = float(abs(_scores(copy, texts) - expected).max())
            if not gaps[file] <= TOLERANCE:
                raise TextclfError(
                    f"{file} differs from the trained model by {gaps[file]:.1e}, over the limit "
                    f"of {TOLERANCE:g}, so nothing was written. Serve the run instead."
                )
        write_model_card(folder, run, bundle)
        write_container_files(folder)
        check = Check(texts=len(texts), largest_difference=gaps)
        written.finish(run.folder.absolute().name, run.layout(), check)
    for output in _editable(target):
        output.leave_receipt()
    return check


def _scores(model: Model, texts: Texts) -> np.ndarray:
    return model.scores(texts).toarray()


def _editable(export: Path) -> list[Output]:
    """Return the files that a user may well have changed."""
    return [
        Output(export / MODEL_CARD, "a model card", re.compile(b"# Model card: ")),
        Output(export / DOCKERFILE, "an export's Dockerfile", re.compile(b"# Serves this export ")),
    ]
