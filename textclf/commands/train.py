"""The `train` command."""

import shlex

from textclf.commands.score_table import show_scores
from textclf.config import Config
from textclf.evaluation.report import PAGE
from textclf.runs.run import Run
from textclf.system import cluster, console
from textclf.system.invocation import program
from textclf.training.training import train
from textclf.training.workers import take_part


def run(config: Config) -> None:
    """Train, alone or as one of several workers, and print the scores and the next steps."""

    def lead(workers: cluster.Workers | None) -> None:
        _show(config, Run(train(config, workers=workers).folder))

    if launcher := cluster.launcher():
        take_part(config, launcher, lead)
    else:
        lead(None)


def _show(config: Config, finished: Run) -> None:
    metrics, folder = finished.metrics(), shlex.quote(str(finished.folder))
    show_scores(metrics.parts)
    goal = config.threshold.goal if config.threshold.value is None else config.threshold.value
    tuned = f"The thresholds are for {goal}"
    if history := metrics.history:
        kept = f"{history.best_epoch} of {len(history.epochs)}"
        tuned = f"Kept epoch {kept}, with thresholds for {goal}"
    test_part = "a test part" if "test" in metrics.parts else "a test part (split.test=0.1)"
    stages = ", ".join(f"{name} {time:,.1f}" for name, time in metrics.stage_seconds.items())
    lines = [
        f"\n{tuned}. Tuning flatters the validation scores slightly; "
        f"{test_part} is never tuned on.",
        f"Seconds:      {metrics.seconds:,.0f} ({stages})",
        f"Run:          {finished.folder}",
        f"Report:       {finished.folder / PAGE}",
    ]
    if finished.tensorboard.exists():
        lines.append(f"TensorBoard:  {shlex.quote(program('tensorboard'))} --logdir {folder}")
    lines.append(f"Predict:      python -m textclf.predict run={folder} input=FILE")
    lines.append(f"Export:       python -m textclf.export run={folder}")
    if not config.train.adapt:
        lines.append("The default recipe, model=auto, usually scores higher than this one.")
    console.result("\n".join(lines))
