"""What `train` and `search` end with: a run's scores, and the next steps."""

import shlex

from textclf.commands.next_steps import suggesting_from, training_with
from textclf.commands.score_table import show_scores
from textclf.evaluation.report import PAGE
from textclf.runs.metrics import RunMetrics
from textclf.runs.run import Run
from textclf.runs.settings import RunSettings
from textclf.scoring.learning_curve import verdict
from textclf.system import console
from textclf.system.invocation import program
from textclf.system.storage import is_remote

_MOST_HELPED_BY_PRETRAINING = 50_000  # documents; see docs/accuracy.md


def show_run(finished: Run) -> None:
    """Print a finished run's summary."""
    metrics, folder = finished.metrics(), shlex.quote(str(finished.folder))
    settings = finished.settings()
    summary = settings.shards.summary
    show_scores(metrics.parts)
    value = metrics.threshold["value"]
    goal = metrics.threshold["goal"] if value is None else value
    tuned = f"The thresholds are for {goal}"
    if history := metrics.history:
        kept = f"{history.best_epoch} of {len(history.epochs)}"
        tuned = f"Kept epoch {kept}, with thresholds for {goal}"
    test_part = "a test part" if "test" in metrics.parts else "a test part (split.test=0.1)"
    stages = ", ".join(f"{name} {time:,.1f}" for name, time in metrics.stage_seconds.items())
    lines = [
        f"\n{tuned}. Tuning flatters the validation scores slightly; "
        f"{test_part} is never tuned on.",
        *(summary.remarks() if summary else ()),
        *metrics.remarks(),
        *([verdict(metrics.learning_curve)] if metrics.learning_curve else []),
        f"\nSeconds:      {metrics.seconds:,.0f} ({stages})",
        *(f"Pretrained:   {source}" for source in metrics.pretrained),
        f"Run:          {finished.folder}",
        f"Report:       {finished.folder / PAGE}",
    ]
    if is_remote(finished.folder):  # TensorBoard reads few stores, and S3 is not among them.
        lines.append(f"TensorBoard:  copy {finished.tensorboard} here, and pass it as --logdir")
    elif finished.tensorboard.exists():
        lines.append(f"TensorBoard:  {shlex.quote(program('tensorboard'))} --logdir {folder}")
    lines.append(f"Predict:      python -m textclf.predict run={folder} input=FILE")
    lines.append(f"Export:       python -m textclf.export run={folder}")
    if summary and summary.unlabelled:
        lines.append(f"Label next:   {suggesting_from(finished)}")
    if finished.documents_to_check.exists():
        listing = shlex.quote(str(finished.documents_to_check))
        lines += [
            f"\n{listing} lists earlier documents that probably have a new label. Until they do, "
            "they teach the opposite. Correct that file, and type:",
            f"  {training_with(finished, finished.documents_to_check)}",
        ]
    console.result("\n".join([*lines, *_advice(settings, metrics)]))
    for warning in metrics.succession.warnings() if metrics.succession else ():
        console.warn(warning)


def _advice(settings: RunSettings, metrics: RunMetrics) -> list[str]:
    """Name the recipe that would probably score higher, if there is one."""
    if not settings.keys["train.adapt"]:
        return ["The default recipe, model=auto, usually scores higher than this one."]
    summary = settings.shards.summary
    is_pretrained = metrics.pretrained or settings.shards.settings.tokenizer.pretrained
    if is_pretrained or not summary or summary.documents > _MOST_HELPED_BY_PRETRAINING:
        return []
    return [
        "On a corpus of this size, model=pretrained usually scores higher. "
        "It downloads a small model once."
    ]
