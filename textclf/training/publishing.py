"""Write what training has found into its run: the model, its scores, its report and its curves."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from textclf.datasets.shards import Shards
from textclf.datasets.split import NOT_TEST
from textclf.model.bundle import Bundle
from textclf.report.contents import Report
from textclf.report.writer import write_report
from textclf.runs.advice import next_steps
from textclf.runs.run import Run
from textclf.runs.settings import RunSettings
from textclf.runs.stored_model import TrainingRecord
from textclf.scoring.metrics import HEADLINE
from textclf.system import log
from textclf.system.folders import remove
from textclf.system.storage import user_path
from textclf.training.assessment import Assessment
from textclf.training.new_labels import list_new_labels
from textclf.training.plan import Plan
from textclf.training.workplaces import Workplaces

_WEAKEST_LABELS = 3
_CLASSIFIER = "classifier"  # the whole model's name in TensorBoard


def publish(bundle: Bundle, assessment: Assessment, plan: Plan, places: Workplaces) -> None:
    """Finish the run. An earlier result stays until this one is whole."""
    run, stopwatch, metrics = places.run, places.stopwatch, assessment.metrics
    with run.publishing() as new:
        with stopwatch.stage("saving"):
            if held_out := assessment.held_out:
                log.info("Writing the model and its report.")
                dataset = held_out.documents.whole
                learnt = np.union1d(dataset.part(*plan.learnt_parts).keys, run.inherited_texts())
                model = replace(bundle.model, words=assessment.words)
                bundle = replace(bundle, model=model, profile=assessment.profile, learnt=learnt)
                if plan.refits:
                    new.write_held_out(NOT_TEST if plan.folds else ("valid",), held_out.logits)
                dataset.shards.verify()  # Parquet has no checksums of its own.
            new.write_result(bundle, assessment.samples, plan.settings)
            for name, part in assessment.parts.items():
                new.write_tallies(name, part.tallies)
        if held_out:
            with stopwatch.stage("report"):
                if metrics.change and not run.documents_to_check.exists():  # or it may be corrected
                    earlier = Run(user_path(metrics.change.run))
                    list_new_labels(earlier, dataset, new.documents_to_check)
                report = _report(bundle, assessment, dataset.shards, plan.settings, places)
                weakest = (report.label_rows[label] for label in report.weakest[:_WEAKEST_LABELS])
                metrics = replace(metrics, weakest_labels={row.label: row.f1 for row in weakest})
                has_list = new.documents_to_check.exists() or run.documents_to_check.exists()
                folder = run.folder.absolute()
                to_check = run.documents_to_check.absolute() if has_list else None
                steps = next_steps(folder, TrainingRecord(plan.settings, metrics), to_check)
                write_report(new.folder, replace(report, steps=list(steps), run=folder))
                _log_scores(assessment, dataset.labels, plan.settings, run)
        new.write_metrics(
            replace(metrics, seconds=stopwatch.seconds, stage_seconds=stopwatch.stages)
        )
    if metrics.distillation:  # The teacher is large, and is not what the run is for.
        remove(run.checkpoints.folder)
    run.clear_finished_work()


def _report(
    bundle: Bundle,
    assessment: Assessment,
    shards: Shards,
    settings: RunSettings,
    places: Workplaces,
) -> Report:
    metrics = assessment.metrics
    return Report(
        f"{places.run.folder.absolute().name}, trained on {shards.manifest.settings.file_name}",
        shards.labels,
        assessment.parts,
        is_tuned=True,
        has_test_part="test" in assessment.parts,
        history=metrics.history,
        settings=settings,
        notes=[*settings.notes, *assessment.warnings],
        rule=bundle.policy.sentences(),
        learning_curve=metrics.learning_curve,
        column_gains=metrics.column_gains,
        remarks=[
            *shards.manifest.summary.remarks(),
            *metrics.remarks(),
            *(f"It builds on {source}." for source in metrics.pretrained),
        ],
        outlook=metrics.outlook(),
        stage_seconds=dict(places.stopwatch.stages),
    )


def _log_scores(assessment: Assessment, labels: list[str], settings: RunSettings, run: Run) -> None:
    """Give the run and a sub-run for each member the same tags, so that they share a chart."""
    from textclf.members.dashboard import Dashboard  # slow to import

    metrics = assessment.metrics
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
                ranking = assessment.parts["valid"].mistakes.ranking
                dashboard.curves("", ranking, labels, step)
                dashboard.text("final_scores", _table(scores), step)
                if not metrics.history:
                    dashboard.hyperparameters(settings.hyperparameters, str(run.folder))


def _table(scores: Mapping[str, Mapping[str, Mapping[str, Any]]]) -> str:
    keys = [key for key in HEADLINE if key != "documents"]
    rows = [["", *(HEADLINE[key] for key in keys)], ["---"] * (1 + len(keys))]
    rows += [
        [f"{name}, {part}", *(f"{found[key]:.4f}" for key in keys)]
        for name, parts in scores.items()
        for part, found in parts.items()
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
