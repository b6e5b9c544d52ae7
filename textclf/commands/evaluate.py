"""The `evaluate` command."""

import tempfile
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

from textclf.commands.inputs import open_revisions, read_all
from textclf.commands.outputs import check_not_overwritten
from textclf.commands.rule_tables import show_review_curve
from textclf.commands.score_table import show_scores
from textclf.config import Config, listed
from textclf.corpus.files import find_files
from textclf.corpus.relabelling import Relabelling
from textclf.errors import ConfigError, DataError, StorageError, Unreachable
from textclf.evaluation.comparison import Predictions
from textclf.evaluation.evaluating import compare, evaluate, unknown_label_notes
from textclf.evaluation.labelled import Labelled
from textclf.evaluation.report import PAGE
from textclf.evaluation.report.contents import Report
from textclf.evaluation.report.writer import in_the_way, write_report
from textclf.model.model import Model
from textclf.runs.export import Export
from textclf.runs.finding import named_or_newest, new_folder, open_model
from textclf.runs.run import Run
from textclf.shards.folder import Shards
from textclf.system import console
from textclf.system.storage import user_path, write_json

_FILE_KEYS = ("input", "data.path", "data.test_path")  # The first that is given names the file.
_METRICS, _METRICS_VERSION = "metrics.json", 1
_MOST_UNKNOWN_LABELS = 10_000


class _Truth(NamedTuple):
    """The documents to score, and where they stand."""

    labelled: Labelled
    rows: dict[str, int] | None = None  # what became of a file's rows
    is_tuned_on: bool = False
    has_test_part: bool = False
    notes: tuple[str, ...] = ()


def run(config: Config) -> None:
    """Score a model, or another model's predictions, and write a report."""
    file_key = next((key for key in _FILE_KEYS if config.flat()[key]), None)
    names_truth = bool(file_key or config.shard.dir)
    needs_model = config.run or not (config.predictions and names_truth)
    source = named_or_newest(config.run) if needs_model else None
    output = _output_folder(config, file_key)
    with ExitStack() as stack:
        theirs = stack.enter_context(closing(Predictions(config))) if config.predictions else None
        model = open_model(source, config, with_dropped=not theirs) if source else None
        if file_key:
            scratch = stack.enter_context(tempfile.TemporaryFile())
            truth = _from_file(file_key, source, config, scratch, model)
        else:
            truth = _from_shards(source, config, theirs)
        report = _score(truth, source, model, theirs, config)
    [part] = report.parts.values()
    for note in report.notes:
        console.warn(note)
    show_scores({truth.labelled.name: part.standings})
    show_review_curve(part.review_curve)
    main, rivals, subject = part.standings
    metrics: dict[str, Any] = {**main, "rows": truth.rows} if truth.rows else {**main}
    if part.review_curve:
        metrics["review_curve"] = part.review_curve
    _save(report, metrics | {name: r.stored(subject) for name, r in rivals.items()}, output)


def _output_folder(config: Config, file_key: str | None) -> Path | None:
    if not config.output:
        return None
    output = user_path(config.output)
    if Run(output).has_model or Run(output).is_started or Export(output).is_finished:
        raise ConfigError(f"output={output} is a run, whose scores stay. Name another folder.")
    keys = config.flat()
    given = [key for key in (file_key, "predictions") if key and keys[key]]
    inputs = [path for key in given for path in find_files(keys[key], key)]
    check_not_overwritten(output / _METRICS, {"the input": inputs})
    return output


def _from_file(
    key: str, source: Run | Export | None, config: Config, scratch: IO[bytes], model: Model | None
) -> _Truth:
    """Read a file's labelled documents, whose labels become what they became in training."""
    paths = listed(config.flat()[key])
    reader = open_revisions([find_files(path, key) for path in paths], source, config)
    relabelling = Relabelling.of(config.labels)
    if model:
        relabelling = model.relabelling.overruled(relabelling)
    documents = relabelling.applied(d for d in read_all(reader, config) if d.is_labelled)
    labelled = Labelled.spooled(Path(paths[0]).name, documents, scratch)
    return _Truth(labelled, dict(reader.counts))


def _from_shards(source: Run | Export | None, config: Config, theirs: Predictions | None) -> _Truth:
    """Take the test part, unless there is none or the predictions are for the validation part."""
    own = source.shards() if isinstance(source, Run) else None
    shards = Shards.open(user_path(config.shard.dir)) if config.shard.dir else own
    if not shards:
        raise DataError(
            f"The shards that {source and source.folder} was trained on cannot be found. Name them "
            "with shard.dir=FOLDER, or a labelled file with data.path=FILE."
        )
    shards.verify()
    splits = shards.manifest.splits
    parts = [Labelled.from_shards(shards, name) for name in ("test", "valid") if name in splits]
    labelled = max(parts, key=theirs.coverage) if theirs else parts[0]
    is_runs_own = (
        isinstance(source, Run)
        and source.is_started
        and source.settings().shards.fingerprint == shards.manifest.fingerprint
    )
    learnt = source.description().learnt_shards if isinstance(source, Export) else None
    if learnt == shards.manifest.fingerprint and labelled.name == "valid":
        note = (
            "The model was fitted again with this validation part, which flatters it. For held-out "
            "scores, name the run that it was exported from."
        )
        return _Truth(labelled, notes=(note,))
    is_tuned_on = is_runs_own and labelled.name == "valid"
    if is_tuned_on and isinstance(source, Run) and (held_out := source.held_out()):
        scored = ("valid",) if theirs else held_out.parts
        labelled = labelled._replace(
            documents=partial(shards.documents, *scored),
            held_out_logits=partial(held_out.logits, shards, scored),
        )
    return _Truth(labelled, None, is_tuned_on, "test" in splits)


def _score(
    truth: _Truth,
    source: Run | Export | None,
    model: Model | None,
    theirs: Predictions | None,
    config: Config,
) -> Report:
    labelled = truth.labelled
    given = {name for document in labelled.documents() for name in document.labels}
    if model:
        labels = model.labels
        if len(given - {*labels}) > _MOST_UNKNOWN_LABELS:
            raise DataError(
                f"{labelled.name} has over {_MOST_UNKNOWN_LABELS:,} labels that the model does not "
                "know. Check data.label_column and data.label_separator."
            )
    else:
        labels = sorted(given.union(labelled.labels, theirs.labels if theirs else ()))
    if theirs:
        part = compare(labelled, labels, theirs, model)
    else:
        assert model  # `run` has seen to that
        part = evaluate(labelled, model)
    notes = [*truth.notes, *_overlap_notes(source, labelled), *(theirs.notes if theirs else ())]
    scored = user_path(config.predictions or (source.folder if source else "")).absolute().name
    report = Report(
        f"{scored} on {labelled.name}",
        labels,
        {labelled.name: part},
        is_tuned=truth.is_tuned_on,
        has_test_part=truth.has_test_part,
        notes=notes + unknown_label_notes(part),
        rule=model.policy.sentences() if model and not theirs else (),
    )
    if isinstance(source, Run) and source.is_started and not theirs:
        metrics = source.metrics()
        return replace(
            report,
            history=metrics.history,
            settings=source.settings(),
            learning_curve=metrics.learning_curve,
        )
    return report


def _overlap_notes(source: Run | Export | None, labelled: Labelled) -> list[str]:
    with suppress(StorageError, Unreachable):  # Shards are not needed, so that is no fault here.
        if isinstance(source, Run) and not labelled.held_out_logits and (shards := source.shards()):
            shards.verify()
            if seen := shards.count_in(source.learnt_parts, labelled.documents()):
                return [f"The run was trained on {seen:,} of these documents, which flatters it."]
    return []


def _save(report: Report, metrics: dict[str, Any], output: Path | None) -> None:
    if output:
        write_json(output / _METRICS, _METRICS_VERSION, metrics)
        console.say(f"Wrote {output / _METRICS}.")
        if taken := in_the_way(output):
            console.warn(f"{taken} is not a report's, so the report goes elsewhere.")
            output = None
    if not output:
        try:
            output = new_folder("evaluation")
        except OSError as error:  # The scores are printed, and no report was asked for.
            console.warn(f"No report: {error.filename}: {error.strerror}. Add output=FOLDER.")
            return
        write_json(output / _METRICS, _METRICS_VERSION, metrics)
    write_report(output, report)
    console.say(f"Wrote {output / PAGE}.")
