"""Give a trained model the thresholds that the user asks for."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from textclf.config import ThresholdConfig
from textclf.model.model import MAIN, Head, Model
from textclf.runs.run import VALIDATION
from textclf.scoring.ranking import Ranking
from textclf.scoring.thresholds import NEVER, tune_thresholds
from textclf.system import console


def retuned(model: Model, run: Path, goal: ThresholdConfig) -> Model:
    heads = {
        name: Head(
            head.blend, tune_thresholds(Ranking.load(run / VALIDATION / f"{name}.npz"), goal)
        )
        for name, head in model.heads.items()
    }
    return replace(model, heads=heads)


def unreachable(model: Model) -> list[str]:
    return [model.labels[n] for n in np.flatnonzero(model.heads[MAIN].thresholds == NEVER)]


def warn_of_unreachable(model: Model, goal: ThresholdConfig) -> None:
    if labels := unreachable(model):
        fewest = math.ceil(round(1 / (1 - goal.precision), 6)) - 1
        console.warn(
            f"{len(labels):,} of {len(model.labels):,} labels cannot be shown to reach a precision "
            f"of {goal.precision:g}, and are never chosen: {', '.join(labels[:30])}"
            f"{', …' * (len(labels) > 30)}. That takes {fewest} validation examples or more. "
            "Lower threshold.precision, or add examples of them."
        )
