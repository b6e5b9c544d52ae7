"""Score the network, as it is between epochs, on the validation part."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from textclf.config import ThresholdConfig, TrainConfig
from textclf.members.lstm.stepping import Trainer, diverged
from textclf.members.lstm.tensorflow.pipeline import Pipeline
from textclf.scoring.blend import Blend, blended
from textclf.scoring.metrics import Metrics, measure
from textclf.scoring.outcome import Outcome
from textclf.scoring.ranking import Ranking
from textclf.scoring.scores import Scores
from textclf.scoring.thresholds import tune_thresholds
from textclf.shards.folder import Shards
from textclf.system import console

_BATCH_SIZE = 512


class Validation(NamedTuple):
    """The network's own scores, uncalibrated and at the threshold with the best micro-F1."""

    metrics: Metrics
    ranking: Ranking


class Validator:
    """Runs a trainer's network over the validation part."""

    def __init__(self, trainer: Trainer, shards: Shards, config: TrainConfig) -> None:
        self._trainer, self._config = trainer, config
        longest = shards.split("valid").longest
        batch_size = min(_BATCH_SIZE, max(config.max_batch_tokens // longest, 1))
        pipeline = Pipeline(shards, "valid", batch_size, shuffle=False)
        self._documents, self._passes = pipeline.documents, pipeline.epochs(0, 0)
        self._rows, self._truth = shards.truth("valid")

    def logits(self, must_stop: Callable[[], object] = lambda: False) -> Scores | None:
        """Return the logits in the corpus's order, or None if told to stop for good."""
        logits = Scores(self._truth.shape[1])
        with console.progress("Validating", self._documents) as advance:
            for batch in filter(None, next(self._passes)):
                if must_stop():
                    logits.close()
                    return None
                block = self._trainer.logits(batch.ids.numpy(), batch.lengths.numpy())
                if not np.isfinite(block).all():  # the last step's own loss came before the harm
                    raise diverged(math.nan, self._trainer.step, self._config)
                places = np.searchsorted(self._rows, batch.rows.numpy())
                for place, row in zip(places.tolist(), block, strict=True):
                    logits.put(place, row[None])
                advance(len(block))
        return logits

    def score(self, logits: Scores) -> Validation:
        """Measure what `logits` returned."""
        with blended(Blend.even(["epoch"], logits.labels), {"epoch": logits}) as scores:
            ranking = Ranking.of(scores, self._truth)
            thresholds = tune_thresholds(ranking, ThresholdConfig())
            return Validation(measure(Outcome(scores, self._truth, ranking, thresholds)), ranking)
