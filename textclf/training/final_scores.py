"""The finished classifier's scores in TensorBoard, beside each member's."""

from collections.abc import Mapping
from contextlib import closing
from typing import Any

from textclf.members.base import TrainingJob
from textclf.runs.metrics import RunMetrics
from textclf.scoring.metrics import HEADLINE

_CLASSIFIER = "classifier"


def log_final_scores(metrics: RunMetrics, job: TrainingJob) -> None:
    """Give the run and a sub-run for each member the same tags, so that they share a chart."""
    from textclf.members.epochs.dashboard import Dashboard  # slow to import

    scores: dict[str, dict[str, Mapping[str, Any]]] = {_CLASSIFIER: {}}
    for part, standings in metrics.parts.items():
        scores[_CLASSIFIER][part] = standings.main
        for name, rival in standings.rivals.items():
            scores.setdefault(name, {})[part] = rival.metrics
    step = len(metrics.history.epochs) if metrics.history else 0
    for name, parts in scores.items():
        folder = job.tensorboard if name == _CLASSIFIER else job.tensorboard / f"{name}-alone"
        with closing(Dashboard(folder)) as dashboard:
            for part, found in parts.items():
                dashboard.f1(part, found, step)
            if name == _CLASSIFIER:
                dashboard.text("final_scores", _table(scores), step)
                if not metrics.history:
                    dashboard.settings(job)


def _table(scores: Mapping[str, Mapping[str, Mapping[str, Any]]]) -> str:
    keys = [key for key in HEADLINE if key != "documents"]
    rows = [["", *(HEADLINE[key] for key in keys)], ["---"] * (1 + len(keys))]
    rows += [
        [f"{name}, {part}", *(f"{found[key]:.4f}" for key in keys)]
        for name, parts in scores.items()
        for part, found in parts.items()
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
