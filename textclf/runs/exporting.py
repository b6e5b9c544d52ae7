"""Write a run's model as an export, and check the export against it."""

import re
from pathlib import Path

from textclf.config import Config
from textclf.errors import ConfigError, StorageError, TextclfError
from textclf.members.base import Hardware
from textclf.model.classifier import Classifier
from textclf.model.files import describe_model, load_model
from textclf.model.model import Model
from textclf.runs.container import DOCKERFILE, write_container_files
from textclf.runs.export import EXPORT_DESCRIPTION, VALIDATION, Check, Export
from textclf.runs.model_card import MODEL_CARD, write_model_card
from textclf.runs.run import Run
from textclf.system import console
from textclf.system.folders import entries, files_in, replacing_folder
from textclf.system.outputs import Output
from textclf.system.permissions import no_more_readable_than

TOLERANCE = 1e-4


def check_replaceable(target: Path, overwrite: bool) -> None:
    """Accept a new or empty folder, or an earlier export that nothing was added to."""
    earlier = Export(target)
    ours = set(earlier.description().files) if earlier.is_finished else set()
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


def export_model(run: Run, model: Model, texts: list[str], target: Path, config: Config) -> Check:
    """Write an export, unless its scores for `texts` differ from the model's."""
    expected = Classifier(model).predict_proba(texts)
    with (
        no_more_readable_than(run.model_folders.model.iterdir(), target),
        replacing_folder(target, EXPORT_DESCRIPTION) as folder,
    ):
        export, members = Export(folder), model.members
        written = {name: member.export(folder, config.export) for name, member in members.items()}
        describe_model(model, export.model_folders)
        main_file, hardware = next(iter(written.values())).file, Hardware(threads=config.threads)
        copies = {main_file: load_model(export.model_folders, hardware)}
        for name, exported in written.items():
            for file, member in exported.extra_copies.items():
                copies[file] = model.with_members({name: member})
        if config.export.saved_model and len(copies) == 1:
            console.warn("No member of this model has a SavedModel, so none is written.")
        gaps = {}
        for file, copy in copies.items():
            gaps[file] = float(abs(Classifier(copy).predict_proba(texts) - expected).max())
            if not gaps[file] <= TOLERANCE:
                raise TextclfError(
                    f"{file} differs from the trained model by {gaps[file]:.1e}, over the limit "
                    f"of {TOLERANCE:g}, so nothing was written. Serve the run instead."
                )
        write_model_card(folder, run, model)
        write_container_files(folder)
        check = Check(texts=len(texts), largest_difference=gaps)
        export.finish(run.folder.absolute().name, run.layout(), check)
    for output in _editable(target):
        output.leave_receipt()
    return check


def _editable(export: Path) -> list[Output]:
    """Return the files that a user may well have changed."""
    return [
        Output(export / MODEL_CARD, "a model card", re.compile(b"# Model card: ")),
        Output(export / DOCKERFILE, "an export's Dockerfile", re.compile(b"# Serves this export ")),
    ]
