"""Find the run or export that a command is to use, and name new folders under outputs/."""

import itertools
import shlex
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from textclf.config import Config
from textclf.datasets.dataset import Dataset
from textclf.errors import ConfigError, StorageError
from textclf.members.base import Hardware
from textclf.model.bundle import Bundle
from textclf.model.model import Model
from textclf.runs.export import Export
from textclf.runs.run import Run
from textclf.runs.stored_model import StoredModel
from textclf.scoring.review import SAMPLE_DOCUMENTS, ScoreSample
from textclf.scoring.scores import Scores
from textclf.system import log
from textclf.system.storage import user_path

HOME = Path("outputs")


def new_folder(name: str) -> Path:
    """Make a folder under outputs/ whose name starts with the time."""
    stem = f"{time.strftime('%Y%m%d-%H%M%S')}-{name}"
    for number in itertools.count(1):
        folder = HOME / (stem if number == 1 else f"{stem}-{number}")
        with suppress(FileExistsError):
            folder.mkdir(parents=True)
            break
    return folder


def all_runs() -> list[Run]:
    """Return every folder under outputs/ that could be a run, those of sweeps too."""
    return [Run(folder) for folder in sorted([*HOME.glob("*/"), *HOME.glob("*/*/")])]


def named_or_newest(name: str | None) -> StoredModel:
    """Return the finished run or export that was named, or else the newest run."""
    if not name:
        newest = finished_runs()[0]
        log.info(f"Using the newest run, {newest.folder}.")
        return newest
    folder = user_path(name)
    for source in (Export(folder), Run(folder)):
        if source.is_finished:
            return source
    fault = "is not a finished run or an export" if folder.exists() else "does not exist"
    raise StorageError(
        f"{name} {fault}. Name a folder that train or export made, or leave run out."
    )


def named_or_only(name: str | None) -> StoredModel:
    """Like `named_or_newest`, but never guess between several: what is shipped must be chosen."""
    if name:
        return named_or_newest(name)
    runs = finished_runs()
    if len(runs) == 1:
        log.info(f"Using the only run, {runs[0].folder}.")
        return runs[0]
    lines = ["There are several runs. Name one; the newest is first:"]
    for run in runs:
        corpus = run.settings().shards.settings.file_name if run.is_started else ""
        valid = run.metrics().parts.get("valid")
        score = f"{valid.main['micro_f1']:.4f}" if valid else "unknown"
        lines.append(f"  run={shlex.quote(str(run.folder))}  {corpus}  micro F1 {score}")
    raise StorageError("\n".join(lines))


def open_bundle(source: StoredModel, config: Config, with_dropped: bool = False) -> Bundle:
    """Load a model for the config's hardware, with the changes to its rule that it asks for."""
    bundle = source.load_bundle(Hardware(config.device, config.threads), with_dropped)
    if config.threshold.review and not bundle.sample:
        bundle = replace(bundle, sample=_new_sample(source, bundle.model))
    if config.threshold.model_fields_set:
        labels = bundle.model.labels
        bundle = bundle.with_policy(
            bundle.policy.updated(config.threshold, labels, bundle.relabelling)
        )
        if config.threshold.model_fields_set - {"review"}:
            rule = replace(bundle.model.rule, keeps_thresholds=True)
            bundle = replace(bundle, model=replace(bundle.model, rule=rule))
        for warning in bundle.rule_warnings():
            log.warn(warning)
    return bundle


def learnt_texts(source: StoredModel, bundle: Bundle) -> np.ndarray | None:
    """Return the keys of the texts that a model has learnt. If it lists none, ask its shards."""
    if bundle.learnt is None and (documents := source.learnt_documents()):
        return np.unique(documents.keys)
    return bundle.learnt


def _new_sample(source: StoredModel, model: Model) -> ScoreSample:
    """Score validation documents anew, for a model that has no sample of their scores."""
    texts = source.samples()
    if shards := source.shards():
        texts = Dataset.of(shards).part("valid").sample(SAMPLE_DOCUMENTS).read_texts()
    if not texts:
        raise ConfigError(
            f"{source.folder} is from an earlier textclf, and has no validation scores to set "
            "threshold.review by. Name its run instead, or export that again with the key."
        )
    blocks = model.map(Model.scores, model.pieces([texts]))
    return ScoreSample.of(
        Scores.concatenate(own.compact(model.blend.kept_labels) for own in blocks)
    )


def finished_runs() -> list[Run]:
    """Return at least one run under outputs/, the newest first."""
    runs = [run for run in all_runs() if run.is_finished]
    if not runs:
        raise StorageError(
            f"There is no finished run under {HOME}/. Name one with run=FOLDER, "
            "or train one with: python -m textclf.train data.path=FILE"
        )
    return sorted(runs, key=lambda run: -run.finished_at)
