"""From the members' jobs to a finished run: the model, its scores and its report."""

from dataclasses import replace

import numpy as np

from textclf.config import Config
from textclf.corpus.document import chunked
from textclf.evaluation.evaluating import evaluate, unknown_label_notes
from textclf.evaluation.labelled import Labelled
from textclf.evaluation.report.contents import Report
from textclf.evaluation.report.writer import write_report
from textclf.evaluation.suggestion_files import write_suggestions
from textclf.members import member_trainer
from textclf.members.base import TrainingJob
from textclf.runs.metrics import RunMetrics
from textclf.runs.run import Run
from textclf.runs.settings import RunSettings
from textclf.scoring.blend import FEW_DOCUMENTS
from textclf.scoring.learning_curve import SizePoint
from textclf.shards.folder import NOT_TEST, Shards
from textclf.system import console
from textclf.text.known_words import CHARACTERS_READ, KnownWords
from textclf.training.final_scores import log_final_scores
from textclf.training.folds import Jobs, clear_work, refitted
from textclf.training.judging import judged
from textclf.training.members import Trained
from textclf.training.succession import compared, predecessor
from textclf.training.unchecked import probably_missing

_SAMPLE_DOCUMENTS, _SAMPLE_CHARACTERS = 300, 300_000
_CHARACTERS_A_SAMPLE = 20_000
_PROFILED_TRAINING, _PROFILED_VALIDATION = 5000, 1000  # documents whose words are counted


def finish(run: Run, settings: RunSettings, job: TrainingJob, jobs: Jobs) -> RunMetrics:
    """Train, calibrate, score and write the result. An earlier one stays until this is whole.

    job: that of the whole run, whose stopwatch and config count
    """
    config, shards, stage = job.config, job.shards, job.stopwatch.stage
    with judged(job, jobs) as judgement, run.publishing() as result:
        console.say("Calibrating and tuning thresholds.")
        trained = judgement.trained
        with stage("calibration"):
            model, valid, expected = judgement.model()
        _warn_of_few(valid.standings.main["documents"], config)
        for warning in model.rule_warnings():
            console.warn(warning)
        with stage("report"):
            model, curve = replace(model, words=_known_words(shards)), _learning_curve(job, trained)
        succession = None
        if earlier := predecessor(config):
            with stage("comparison"):
                succession = compared(earlier, model, shards)
                _list_unchecked(earlier.shards, shards, run, result)
        if config.refits:
            with stage("refit"):
                kept = {name: jobs[name] for name in model.members}
                model = model.with_members(refitted(kept, trained.members))
                result.write_held_out(judgement.final.parts, judgement.final.logits)
        with stage("saving"):
            learnt = shards.text_keys(*(NOT_TEST if config.refits else ["train"]))
            model = replace(model, learnt=np.union1d(learnt, run.inherited_texts()))
            result.write_result(model, _samples(shards), settings)
        parts, notes = {"valid": valid}, list(settings.notes)
        notes += succession.warnings() if succession else []
        if "test" in shards.manifest.splits:
            with stage("test"):
                parts["test"] = evaluate(Labelled.from_shards(shards, "test"), model)
            for note in unknown_label_notes(parts["test"]):
                console.warn(f"In the test part, {note}")
                notes.append(note)
        shards.verify()  # Parquet has no checksums of its own.
        sources = [shards.manifest.pretrained, *(m.source for m in model.all_members.values())]
        metrics = RunMetrics(
            {name: part.standings for name, part in parts.items()},
            trained.seconds,
            next((member.history for member in trained.members.values() if member.history), None),
            config.threshold.model_dump(),
            model.unreachable_labels,
            job.stopwatch.seconds,
            dropped_members=model.dropped,
            folds=config.split.folds if config.split.has_folds else None,
            refit=config.refits,
            expected_micro_f1=expected,
            pretrained=sorted(set(filter(None, sources))),
            succession=succession,
            learning_curve=curve,
        )
        report = Report(
            f"{run.folder.absolute().name}, trained on {shards.manifest.settings.file_name}",
            model.labels,
            parts,
            is_tuned=True,
            has_test_part="test" in parts,
            history=metrics.history,
            settings=settings,
            notes=[*notes, *model.rule_warnings()],
            rule=model.policy.sentences(),
            learning_curve=curve,
            remarks=[*shards.manifest.summary.remarks(), *metrics.remarks()],
        )
        with stage("report"):
            write_report(result.folder, report)
            log_final_scores(metrics, job)
            for name, part in parts.items():
                result.write_tallies(name, part.tallies)
        metrics = replace(
            metrics, seconds=job.stopwatch.seconds, stage_seconds=job.stopwatch.stages
        )
        result.write_metrics(metrics)
    clear_work(run.checkpoints)
    return metrics


def _list_unchecked(earlier: Shards, shards: Shards, run: Run, result: Run) -> None:
    """Write the list into the result, unless the run has one that may have been corrected."""
    if not run.documents_to_check.exists() and (rows := probably_missing(earlier, shards)):
        with result.documents_to_check.open("wb") as file:
            write_suggestions(file, result.documents_to_check, rows)


def _warn_of_few(documents: int, config: Config) -> None:
    if documents < FEW_DOCUMENTS:
        remedy = "" if config.split.has_folds else ", or raise split.valid"
        console.warn(
            f"With only {documents} validation documents, the thresholds and the scores are "
            f"rough. Add documents{remedy}."
        )


def _known_words(shards: Shards) -> KnownWords:
    training, validation = (
        [document.text[:CHARACTERS_READ] for document in shards.sample(part, most)]
        for part, most in (("train", _PROFILED_TRAINING), ("valid", _PROFILED_VALIDATION))
    )
    return KnownWords.of(training, validation)


def _learning_curve(job: TrainingJob, trained: Trained) -> list[SizePoint]:
    """Return the curve of the first member that has one."""
    members = trained.members.items()
    curves = (member_trainer(name).learning_curve(job, member) for name, member in members)
    return next(filter(None, curves), [])


def _samples(shards: Shards) -> list[str]:
    documents = next(chunked(shards.documents("valid"), _SAMPLE_DOCUMENTS, _SAMPLE_CHARACTERS))
    return [document.text[:_CHARACTERS_A_SAMPLE] for document in documents]
