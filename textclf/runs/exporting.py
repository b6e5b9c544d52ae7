"""Write a run's model as an export, and check the export against it."""

from pathlib import Path

import numpy as np

from textclf.config import Config
from textclf.errors import ConfigError, StorageError, TextclfError
from textclf.members.base import Hardware
from textclf.model.classifier import Classifier
from textclf.model.files import describe_model, load_model
from textclf.model.model import Model
from textclf.runs.container import write_container_files
from textclf.runs.export import EXPORT_DESCRIPTION, Check, Export
from textclf.runs.model_card import write_model_card
from textclf.runs.run import Run
from textclf.system import console
from textclf.system.folders import entries, replacing_folder

TOLERANCE = 1e-4


def check_replaceable(target: Path) -> None:
    """Accept a new or empty folder, or an earlier export that nothing was added to."""
    earlier = Export(target)
    ours = set(earlier.description().files) if earlier.is_finished else set()
    if target.exists() and (target.is_file() or entries(target) - ours):
        raise StorageError(
            f"{target} exists and is not export's work alone, so it will not be overwritten. "
            "Name a new folder with output=FOLDER."
        )
    if target.resolve() == Path.cwd():
        raise ConfigError("An export takes a whole folder. Name a new one, as in output=export.")


def export_model(run: Run, model: Model, texts: list[str], target: Path, config: Config) -> Check:
    """Write an export, unless its scores for `texts` differ from the model's."""
    expected = _scores(model, texts)
    with replacing_folder(target, EXPORT_DESCRIPTION) as folder:
        export, members = Export(folder), model.all_members
        written = {name: member.export(folder, config.export) for name, member in members.items()}
        describe_model(model, export.model_folders)
        main_file, hardware = next(iter(written.values())).file, Hardware(threads=config.threads)
        copies = {main_file: load_model(export.model_folders, hardware, with_dropped=True)}
        for name, exported in written.items():
            for file, member in exported.extra_copies.items():
                copies[file] = model.with_members({name: member})
        if config.export.saved_model and len(copies) == 1:
            console.warn("No member of this model has a SavedModel, so none is written.")
        gaps = {}
        for file, copy in copies.items():
            gaps[file] = float(abs(_scores(copy, texts) - expected).max())
            if not gaps[file] <= TOLERANCE:
                raise TextclfError(
                    f"{file} differs from the trained model by {gaps[file]:.1e}, over the limit "
                    f"of {TOLERANCE:g}, so nothing was written. Serve the run instead."
                )
        write_model_card(folder, run, model)
        write_container_files(folder)
        check = Check(texts=len(texts), largest_difference=gaps)
        learnt_shards = run.settings().shards.fingerprint if run.held_out() else None
        export.finish(run.folder.absolute().name, run.layout(), check, learnt_shards)
    return check


def _scores(model: Model, texts: list[str]) -> np.ndarray:
    """Return the model's scores, and beside them those of each member that it does not use."""
    models = [model, *(model.alone[name] for name in model.dropped)]
    return np.hstack([Classifier(each).predict_proba(texts) for each in models])
