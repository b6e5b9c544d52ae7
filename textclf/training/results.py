"""Write what training has found into its run: the model, its scores, its report and its curves."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from textclf.config import nest
from textclf.datasets.dataset import Dataset
from textclf.datasets.shards import Shards
from textclf.datasets.split import NOT_TEST
from textclf.evaluation.evaluating import Evaluation, unknown_label_notes
from textclf.members.base import Fitted
from textclf.model.bundle import Bundle
from textclf.report.contents import Report
from textclf.report.writer import write_report
from textclf.runs.metrics import Change, Distillation, Gain, RunMetrics, SizePoint
from textclf.runs.run import Run, sample_texts
from textclf.runs.settings import RunSettings
from textclf.scoring.comparison import Interval
from textclf.scoring.metrics import HEADLINE
from textclf.scoring.thresholds import FEW_DOCUMENTS
from textclf.system import log
from textclf.system.folders import remove
from textclf.system.stopwatch import Stopwatch
from textclf.system.storage import user_path
from textclf.text.known_words import KnownWords
from textclf.training.calibration import HeldOut
from textclf.training.new_labels import list_new_labels
from textclf.training.plan import Plan

_WEAKEST_LABELS = 3
_CLASSIFIER = "classifier"  # the whole model's name in TensorBoard
_CHARACTERS_PROFILED = 5000
_PROFILED_TRAINING, _PROFILED_VALIDATION = 5000, 1000  # documents whose words are counted


class Results(NamedTuple):
    """All that `train` has found."""

    bundle: Bundle
    fitted: Mapping[str, Fitted]  # on the training part
    held_out: HeldOut
    parts: dict[str, Evaluation]
    expected_micro_f1: Interval
    learning_curve: list[SizePoint]
    change: Change | None  # from an earlier run
    distillation: Distillation | None
    unlabelled_gain: Gain | None


def save_results(
    results: Results,
    plan: Plan,
    dataset: Dataset,
    run: Run,
    settings: RunSettings,
    stopwatch: Stopwatch,
) -> None:
    """Finish the run. An earlier result stays until this one is whole."""
    notes = _warn(results, plan)
    with run.publishing() as new:
        with stopwatch.stage("saving"):
            log.info("Writing the model and its report.")
            learnt = dataset.part(*plan.learnt_parts)
            learnt_keys = np.union1d(learnt.keys, run.inherited_texts())
            bundle = replace(results.bundle, words=_known_words(dataset), learnt=learnt_keys)
            new.write_result(bundle, sample_texts(dataset.part("valid").batches()), settings)
            if plan.refits:
                new.write_held_out(NOT_TEST if plan.folds else ("valid",), results.held_out.logits)
            for name, part in results.parts.items():
                new.write_tallies(name, part.tallies)
            dataset.shards.verify()  # Parquet has no checksums of its own.
        with stopwatch.stage("report"):
            if results.change and not run.documents_to_check.exists():  # or it may be corrected
                list_new_labels(Run(user_path(results.change.run)), dataset, new.documents_to_check)
            metrics = replace(
                _metrics(results, plan, dataset.shards), stage_seconds=dict(stopwatch.stages)
            )
            write_report(new.folder, report := _report(results, metrics, run, settings, notes))
            _log_scores(metrics, results, plan, run)
            weakest = (report.label_rows[label] for label in report.weakest[:_WEAKEST_LABELS])
            metrics = replace(metrics, weakest_labels={row.label: row.f1 for row in weakest})
        new.write_metrics(
            replace(metrics, seconds=stopwatch.seconds, stage_seconds=stopwatch.stages)
        )
    if results.distillation:  # The teacher is large, and is not what the run is for.
        remove(run.checkpoints.folder)
    run.clear_finished_work()


def _warn(results: Results, plan: Plan) -> list[str]:
    """Warn of what weakens the results. Return the warnings that the report repeats."""
    if (documents := len(results.held_out.documents)) < FEW_DOCUMENTS:
        log.warn(
            f"With only {documents} validation documents, the thresholds and the scores are "
            f"rough. Add documents{'' if plan.folds else ', or raise split.valid'}."
        )
    notes = results.bundle.rule_warnings()
    if test := results.parts.get("test"):
        notes += [f"In the test part, {note}" for note in unknown_label_notes(test)]
    for note in notes:
        log.warn(note)
    return [*(results.change.warnings() if results.change else ()), *notes]


def _metrics(results: Results, plan: Plan, shards: Shards) -> RunMetrics:
    bundle, fitted = results.bundle, results.fitted
    sources = [shards.manifest.pretrained, *(member.source for member in bundle.members.values())]
    sources += results.distillation.pretrained if results.distillation else []
    positive = [*results.parts.values()][-1].standings.main.get("positive_class")
    return RunMetrics(
        {name: part.standings for name, part in results.parts.items()},
        {name: own.seconds for name, own in fitted.items()},
        next((own.history for own in fitted.values() if own.history), None),
        nest(plan.keys)["threshold"],
        bundle.model.unreachable_labels,
        dropped_members=bundle.dropped,
        folds=plan.folds,
        refit=plan.refits,
        expected_micro_f1=results.expected_micro_f1,
        pretrained=sorted(set(filter(None, sources))),
        change=results.change,
        learning_curve=results.learning_curve,
        distillation=results.distillation,
        unlabelled_gain=results.unlabelled_gain,
        positive_label=None if positive is None else shards.labels[positive],
    )


def _report(
    results: Results, metrics: RunMetrics, run: Run, settings: RunSettings, notes: list[str]
) -> Report:
    shards = results.held_out.documents.shards
    return Report(
        f"{run.folder.absolute().name}, trained on {shards.manifest.settings.file_name}",
        shards.labels,
        results.parts,
        is_tuned=True,
        has_test_part="test" in results.parts,
        history=metrics.history,
        settings=settings,
        notes=[*settings.notes, *notes],
        rule=results.bundle.policy.sentences(),
        learning_curve=results.learning_curve,
        remarks=[
            *shards.manifest.summary.remarks(),
            *metrics.remarks(),
            *(f"It builds on {source}." for source in metrics.pretrained),
        ],
        outlook=metrics.outlook(),
        stage_seconds=metrics.stage_seconds,
    )


def _known_words(dataset: Dataset) -> KnownWords:
    training, validation = (
        [text[:_CHARACTERS_PROFILED] for text in dataset.part(part).sample(most).texts()]
        for part, most in (("train", _PROFILED_TRAINING), ("valid", _PROFILED_VALIDATION))
    )
    return KnownWords.of(training, validation)


def _log_scores(metrics: RunMetrics, results: Results, plan: Plan, run: Run) -> None:
    """Give the run and a sub-run for each member the same tags, so that they share a chart."""
    from textclf.members.dashboard import Dashboard  # slow to import

    scores: dict[str, dict[str, Mapping[str, Any]]] = {_CLASSIFIER: {}}
    for part, standings in metrics.parts.items():
        scores[_CLASSIFIER][part] = standings.main
        for name, rival in standings.rivals.items():
            scores.setdefault(name, {})[part] = rival.metrics
    step = len(metrics.history.epochs) if metrics.history else 0
    for name, parts in scores.items():
        folder = run.tensorboard if name == _CLASSIFIER else run.tensorboard / f"{name}-alone"
        with closing(Dashboard(folder)) as dashboard:
            for part, found in parts.items():
                dashboard.f1(part, found, step)
            if name == _CLASSIFIER:
                ranking = results.parts["valid"].mistakes.ranking
                dashboard.curves("", ranking, results.bundle.model.labels, step)
                dashboard.text("final_scores", _table(scores), step)
                if not metrics.history:
                    dashboard.hyperparameters(plan.hyperparameters, str(run.folder))


def _table(scores: Mapping[str, Mapping[str, Mapping[str, Any]]]) -> str:
    keys = [key for key in HEADLINE if key != "documents"]
    rows = [["", *(HEADLINE[key] for key in keys)], ["---"] * (1 + len(keys))]
    rows += [
        [f"{name}, {part}", *(f"{found[key]:.4f}" for key in keys)]
        for name, parts in scores.items()
        for part, found in parts.items()
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
