"""What a blend and its thresholds do on documents that had no part in tuning them."""

from collections.abc import Callable, Mapping

import numpy as np
from scipy import sparse

from textclf.scoring.blend import side_by_side
from textclf.scoring.blending import Blender
from textclf.scoring.bootstrap import tally
from textclf.scoring.decision import DecisionRule
from textclf.scoring.outcome import Choices
from textclf.scoring.ranking import Ranking
from textclf.scoring.scores import Scores


def untuned_tally(
    blender: Blender,
    logits: Mapping[str, Scores],
    truth: sparse.csr_array,
    tuned_rule: Callable[[Ranking], DecisionRule],
) -> np.ndarray:
    """Tally each slice of the documents under a blend and thresholds from the other slices."""
    tallies = []
    with _untuned_scores(blender, logits, truth.shape[1]) as scores:
        for number in range(blender.slices):
            is_own = blender.slice_of == number
            with scores.where(~is_own) as others, scores.where(is_own) as own:
                rule = tuned_rule(Ranking.of(others, truth[~is_own]))
                tallies.append(tally(Choices(own, truth[is_own], rule)))
    rows = np.argsort(blender.slice_of, kind="stable")
    return np.concatenate(tallies)[np.argsort(rows)]


def _untuned_scores(blender: Blender, logits: Mapping[str, Scores], labels: int) -> Scores:
    blends = [blender.blend(list(logits), number) for number in range(blender.slices)]
    scores = Scores(labels)
    for rows, by_member in side_by_side(logits):
        slices = blender.slice_of[rows]
        block = np.empty((len(slices), labels), np.float32)
        for number, blend in enumerate(blends):
            is_own = slices == number
            block[is_own] = blend({name: values[is_own] for name, values in by_member.items()})
        scores.append(block)
    return scores
