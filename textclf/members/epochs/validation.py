"""Score a member, as it is between epochs, on the validation part."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from textclf.config import Goal
from textclf.members.epochs.stepping import Trainer
from textclf.scoring.blend import Blend, blended
from textclf.scoring.decision import DecisionRule
from textclf.scoring.metrics import Metrics, measure
from textclf.scoring.outcome import Outcome
from textclf.scoring.ranking import Ranking
from textclf.scoring.scores import Scores
from textclf.scoring.thresholds import tune_thresholds
from textclf.shards.folder import Shards
from textclf.system import console


class Validation(NamedTuple):
    """A member's own scores, uncalibrated and at the threshold with the best micro-F1."""

    metrics: Metrics
    ranking: Ranking


class Validator(ABC):
    """Runs a trainer's network over the validation part."""

    def __init__(self, trainer: Trainer, shards: Shards) -> None:
        self._trainer = trainer
        self._rows, self._truth = shards.truth("valid")

    @abstractmethod
    def _batches(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Go through the part once. Yields ids, lengths, and the documents' places in the part."""

    def logits(self, must_stop: Callable[[], object] = lambda: False) -> Scores | None:
        """Return the logits in the corpus's order, or None if told to stop for good."""
        logits = Scores(self._truth.shape[1])
        with console.progress("Validating", len(self._rows)) as advance:
            for ids, lengths, places in self._batches():
                if must_stop():
                    logits.close()
                    return None
                block = self._trainer.logits(ids, lengths)
                if not np.isfinite(block).all():  # the last step's own loss came before the harm
                    raise self._trainer.diverged(np.nan, self._trainer.step)
                for place, row in zip(places.tolist(), block, strict=True):
                    logits.put(place, row[None])
                advance(len(block))
        return logits

    def score(self, logits: Scores) -> Validation:
        """Measure what `logits` returned."""
        with blended(Blend.even(["epoch"], logits.labels), {"epoch": logits}) as scores:
            ranking = Ranking.of(scores, self._truth)
            rule = DecisionRule(tune_thresholds(ranking, Goal()))
            return Validation(measure(Outcome(scores, self._truth, ranking, rule)), ranking)
