"""The validation part's batches, from the shards."""

from collections.abc import Iterator

import numpy as np

from textclf.config import TrainConfig
from textclf.members.epochs.stepping import Trainer
from textclf.members.epochs.validation import Validator
from textclf.members.lstm.tensorflow.pipeline import Pipeline
from textclf.shards.folder import Shards

_BATCH_SIZE = 512


class PipelineValidator(Validator):
    """Reads the part anew for each epoch, through one pipeline."""

    def __init__(self, trainer: Trainer, shards: Shards, config: TrainConfig) -> None:
        super().__init__(trainer, shards)
        longest = shards.split("valid").longest
        batch_size = min(_BATCH_SIZE, max(config.max_batch_tokens // longest, 1))
        self._passes = Pipeline(shards, "valid", batch_size, shuffle=False).epochs(0, 0)

    def _batches(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        for batch in filter(None, next(self._passes)):
            places = np.searchsorted(self._rows, batch.rows.numpy())
            yield batch.ids.numpy(), batch.lengths.numpy(), places
