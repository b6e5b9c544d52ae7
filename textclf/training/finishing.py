"""From trained members to a finished run: the model, its scores and its report."""

from textclf.corpus.document import chunked
from textclf.evaluation.evaluating import evaluate, unknown_label_notes
from textclf.evaluation.labelled import Labelled
from textclf.evaluation.report.contents import Report
from textclf.evaluation.report.writer import write_report
from textclf.members.base import TrainingJob
from textclf.model.model import warn_of_unreachable
from textclf.runs.metrics import RunMetrics
from textclf.runs.run import Run
from textclf.runs.settings import RunSettings
from textclf.shards.folder import Shards
from textclf.system import console
from textclf.training.calibration import calibrate
from textclf.training.members import Trained

_SAMPLE_DOCUMENTS, _SAMPLE_CHARACTERS = 300, 300_000
_CHARACTERS_A_SAMPLE = 20_000


def finish(run: Run, settings: RunSettings, job: TrainingJob, trained: Trained) -> RunMetrics:
    """Calibrate, score, and write the result. An earlier result stays until this one is whole."""
    config, shards, stage = job.config, job.shards, job.stopwatch.stage
    with run.publishing() as result:
        console.say("Calibrating and tuning thresholds.")
        with stage("calibration"):
            model, valid = calibrate(trained.members, shards, config)
        warn_of_unreachable(model, config.threshold)
        with stage("saving"):
            result.write_result(model, _samples(shards), settings)
        parts, notes = {"valid": valid}, list(settings.notes)
        if "test" in shards.manifest.splits:
            with stage("test"):
                parts["test"] = evaluate(Labelled.from_shards(shards, "test"), model)
            for note in unknown_label_notes(parts["test"]):
                console.warn(f"In the test part, {note}")
                notes.append(note)
        shards.verify()  # Parquet has no checksums of its own.
        history = next((m.history for m in trained.members.values() if m.history), None)
        report = Report(
            f"{run.folder.absolute().name}, trained on {shards.manifest.settings.file_name}",
            model.labels,
            parts,
            is_tuned=True,
            has_test_part="test" in parts,
            history=history,
            settings=settings,
            notes=notes,
        )
        with stage("report"):
            write_report(result.folder, report)
        metrics = RunMetrics(
            {name: part.standings for name, part in parts.items()},
            trained.seconds,
            history,
            config.threshold.model_dump(),
            model.unreachable_labels,
            job.stopwatch.seconds,
            job.stopwatch.stages,
        )
        result.write_metrics(metrics)
    return metrics


def _samples(shards: Shards) -> list[str]:
    documents = next(chunked(shards.documents("valid"), _SAMPLE_DOCUMENTS, _SAMPLE_CHARACTERS))
    return [document.text[:_CHARACTERS_A_SAMPLE] for document in documents]
