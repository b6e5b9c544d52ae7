"""Fit and score the heads: the classifier, and its network and baseline each alone."""

import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from textclf import console
from textclf.config import ThresholdConfig
from textclf.inference.model import MAIN, Head, Model
from textclf.scoring.blend import FEW_DOCUMENTS, Blend, blended
from textclf.scoring.bootstrap import lead, tally
from textclf.scoring.metrics import measure
from textclf.scoring.ranking import Ranking
from textclf.scoring.scores import Scores
from textclf.scoring.thresholds import NEVER, tune_thresholds
from textclf.shards.folder import Shards
from textclf.workflows.runs import VALIDATION


class Scoreboard:
    """The metrics of several heads on the same documents."""

    def __init__(self, truth: sparse.csr_array) -> None:
        self._truth = truth
        self._metrics: dict[str, dict[str, Any]] = {}
        self._tallies: dict[str, np.ndarray] = {}

    def add(self, name: str, scores: Scores, ranking: Ranking, thresholds: np.ndarray) -> None:
        self._metrics[name] = measure(scores, self._truth, ranking, thresholds)
        self._tallies[name] = tally(scores, self._truth, thresholds)

    def metrics(self) -> dict[str, dict[str, Any]]:
        """Give each head's metrics, and for a member how far the classifier leads it."""
        return {
            name: found
            if name == MAIN
            else found | {"blend_lead": lead(self._tallies[MAIN], self._tallies[name])}
            for name, found in self._metrics.items()
        }


def fit_heads(
    members: Mapping[str, Scores], shards: Shards, goal: ThresholdConfig, run: Path
) -> tuple[dict[str, Head], dict[str, dict[str, Any]]]:
    """Tune on the members' validation logits. Return the heads and their metrics."""
    truth, counts = shards.truth("valid")[1], shards.split("train")["labels"]
    if truth.shape[0] < FEW_DOCUMENTS:
        console.warn(
            f"With only {truth.shape[0]} validation documents, one threshold is fitted and nothing "
            "else, and the scores are rough. Add documents, or raise split.valid."
        )
    is_plain = len(members) == 1
    support = None if is_plain else np.array([counts[name] for name in shards.labels])
    groups = {MAIN: members} | ({} if is_plain else {n: {n: s} for n, s in members.items()})
    heads, board = {}, Scoreboard(truth)
    for name, group in groups.items():
        blend = Blend.fit(group, truth, support)
        with blended(blend, members) as scores:
            ranking = Ranking.of(scores, truth)
            ranking.save(run / VALIDATION / f"{name}.npz")
            heads[name] = Head(blend, tune_thresholds(ranking, goal))
            board.add(name, scores, ranking, heads[name].thresholds)
    return heads, board.metrics()


def score_heads(
    heads: Mapping[str, Head], members: Mapping[str, Scores], truth: sparse.csr_array
) -> dict[str, dict[str, Any]]:
    """Score at the heads' thresholds. Nothing is tuned here."""
    board = Scoreboard(truth)
    for name, (blend, thresholds) in heads.items():
        with blended(blend, members) as scores:
            board.add(name, scores, Ranking.of(scores, truth), thresholds)
    return board.metrics()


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
