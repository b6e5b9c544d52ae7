"""Score a trained run, or another model's predictions, on labelled documents."""

import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

import orjson

from textclf.api.loading import open_run
from textclf.commands.inputs import read_all, training_layout
from textclf.config import Config, flatten
from textclf.corpus.document import Document
from textclf.corpus.files import find_files
from textclf.corpus.reader import Reader
from textclf.errors import ConfigError, DataError, StorageError
from textclf.evaluation.comparison import Predictions
from textclf.evaluation.report import PAGE
from textclf.evaluation.report.contents import Report
from textclf.evaluation.report.writer import in_the_way, write_report
from textclf.evaluation.scoreboard import THEIRS, Documents, evaluate
from textclf.model.model import MAIN
from textclf.runs import run as runs
from textclf.runs.export import is_export
from textclf.shards.cache import shards_of
from textclf.shards.folder import Shards
from textclf.system import console
from textclf.system.storage import user_path


class _Labelled(NamedTuple):
    name: str
    documents: Documents
    labels: list[str]  # that exist, even if none of the documents has them
    facts: dict[str, Any]
    is_tuned_on: bool = False


def run(config: Config) -> None:
    key = _file_key(config)
    has_truth = bool(key or config.shard.dir)
    if not (has_truth or config.predictions):
        raise ConfigError("There is nothing to score. Name a labelled file with data.path=FILE.")
    folder = (
        None if config.predictions and has_truth and not config.run else runs.find_run(config.run)
    )
    output = user_path(config.output) if config.output else None
    if output and ((output / runs.MODEL).exists() or runs.is_run(output) or is_export(output)):
        raise ConfigError(f"output={output} is a run, whose scores stay. Name another folder.")
    with ExitStack() as stack:
        theirs = stack.enter_context(Predictions(config)) if config.predictions else None
        if key:
            truth = _from_file(key, folder, config, stack.enter_context(tempfile.TemporaryFile()))
        else:
            truth = _from_shards(folder, config, theirs)
        classifier = open_run(folder, config) if folder else None
        if classifier:
            labels = classifier.labels
        else:
            given = {name for document in truth.documents() for name in document.labels}
            labels = sorted(given.union(truth.labels, theirs.labels if theirs else ()))
        part = evaluate(truth.documents, labels, classifier, theirs)
        notes = _overlap_note(folder, truth) + (theirs.notes if theirs else [])
    metrics = part.heads[MAIN] | truth.facts | {k: v for k, v in part.heads.items() if k != MAIN}
    notes += _unknown_note("given", metrics["unknown_labels"])
    notes += _unknown_note("predicted", metrics.get("unknown_predicted_labels", {}))
    for note in notes:
        console.warn(note)
    title = f"{Path(config.predictions or str(folder)).absolute().name} on {truth.name}"
    subject = THEIRS if theirs else "blend"
    runs.show_scores({truth.name: part.heads}, subject)
    report = Report(title, labels, {truth.name: part}, subject, truth.is_tuned_on, notes=notes)
    if folder and not theirs and not is_export(folder):
        report = replace(
            report, history=runs.read_metrics(folder), settings=runs.read_settings(folder)
        )
    _save(report, metrics, output)


def _file_key(config: Config) -> str | None:
    keys = flatten(config.model_dump())
    return next((key for key in ("input", "data.path", "data.test_path") if keys[key]), None)


def _from_file(key: str, run: Path | None, config: Config, scratch: IO[bytes]) -> _Labelled:
    path = flatten(config.model_dump())[key]
    reader = Reader(find_files(path, key), config.data, like=training_layout(run) if run else None)
    scratch.writelines(orjson.dumps(d[:3]) + b"\n" for d in read_all(reader, config))

    def documents() -> Iterator[Document]:
        scratch.seek(0)
        for id_, text, labels in map(orjson.loads, scratch):
            yield Document(id_, text, tuple(labels))

    return _Labelled(Path(path).name, documents, [], {"rows": dict(reader.counts)})


def _from_shards(run: Path | None, config: Config, theirs: Predictions | None) -> _Labelled:
    """Take the test part, unless there is none or the predictions are for the validation part."""
    own = shards_of(run) if run else None
    if not (shards := Shards.open(user_path(config.shard.dir)) if config.shard.dir else own):
        raise DataError(
            f"The shards that {run} was trained on cannot be found. Name them with "
            "shard.dir=FOLDER, or a labelled file with data.path=FILE."
        )
    shards.verify()
    parts = [name for name in ("test", "valid") if name in shards.manifest["splits"]]
    name = max(parts, key=lambda name: theirs.coverage(shards.documents(name)) if theirs else 0)
    made = runs.read_settings(run).get("shards", {}) if run else {}
    is_tuned_on = name == "valid" and made.get("fingerprint") == shards.manifest["fingerprint"]
    return _Labelled(name, partial(shards.documents, name), shards.labels, {}, is_tuned_on)


def _overlap_note(run: Path | None, truth: _Labelled) -> list[str]:
    with suppress(StorageError):  # Shards are not needed, so damaged ones are no fault here.
        if run and (own := shards_of(run)):
            own.verify()
            if seen := own.count_in_training(truth.documents()):
                return [f"The run was trained on {seen:,} of these documents, which flatters it."]
    return []


def _unknown_note(kind: str, unknown: Mapping[str, int]) -> list[str]:
    note = (
        f"{len(unknown):,} labels, {kind} {Counter(unknown).total():,} times, are unknown to the "
        f"model and left out of the scores: {', '.join(list(unknown)[:10])}. "
        "Check their spelling, or train on data that has them."
    )
    return [note] if unknown else []


def _save(report: Report, metrics: Mapping[str, Any], output: Path | None) -> None:
    if output:
        runs.write_metrics(output, metrics)
        console.say(f"Wrote {output / runs.METRICS}.")
        if taken := in_the_way(output):
            console.warn(f"{taken} is not a report's, so the report goes elsewhere.")
            output = None
    if not output:
        try:
            output = runs.new_run_folder(None, "evaluation")
        except OSError as error:  # The scores are printed, and no report was asked for.
            console.warn(f"No report: {error.filename}: {error.strerror}. Add output=FOLDER.")
            return
        runs.write_metrics(output, metrics)
    write_report(output, report)
    console.say(f"Wrote {output / PAGE}.")
