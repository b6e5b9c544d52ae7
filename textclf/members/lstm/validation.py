"""The chief's part of training: validate, log, keep the best weights, and write checkpoints."""

import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import numpy as np

from textclf.config import Config, ThresholdConfig, flatten
from textclf.members.checkpoints import Checkpoints, Progress
from textclf.members.dashboard import FOLDER, Dashboard
from textclf.members.lstm.tensorflow.pipeline import Pipeline
from textclf.members.lstm.tensorflow.step import Step, Trainer, diverged
from textclf.scoring.blend import NETWORK, Blend, blended
from textclf.scoring.metrics import measure
from textclf.scoring.outcome import Outcome
from textclf.scoring.ranking import Ranking
from textclf.scoring.scores import Scores
from textclf.scoring.thresholds import tune_thresholds
from textclf.shards.folder import Shards
from textclf.system import console
from textclf.system.machine import peak_memory_mb, release_memory

_STEPS_BETWEEN_LOGS = 20
_VALIDATION_BATCH = 128
_BEST = "best/"


class Keeper:
    """Making one takes the trainer to the newest checkpoint, if there is any."""

    def __init__(
        self, trainer: Trainer, config: Config, shards: Shards, run: Path, store: Checkpoints
    ) -> None:
        self._trainer, self._config, self._store = trainer, config, store
        self._labels = shards.labels
        longest = shards.split("valid")["longest"]
        size = min(_VALIDATION_BATCH, max(config.train.max_batch_tokens // longest, 1))
        self._batches = Pipeline(shards, "valid", size, shuffle=False)
        self._rows, self._truth = shards.truth("valid")
        # The best epoch's. They are overwritten in place, so that memory stays flat.
        self.best_weights = trainer.network.weights()
        self._best_logits: Scores | None = None
        runtime, team = trainer.network.runtime, trainer.team
        setup = {
            "kernel": runtime.kernel,
            "precision": runtime.precision,
            "threads": runtime.cores,
            "workers": team.workers,
            "devices": len(team.devices),
        }
        self.progress = self._restored(setup) or Progress([0, config.train.epochs], setup)
        self._saved, self._is_stopping = time.monotonic(), False
        self.dashboard = Dashboard(run / FOLDER, self.progress.events)
        if not self.progress.events:
            made = shards.manifest["settings"]
            keys = flatten(config.model_dump(include={"model", "train", "seed"}))
            keys |= {key: value for key, value in made.items() if key.startswith("tokenizer")}
            self.dashboard.hyperparameters(keys, ascii(str(run))[1:-1])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.dashboard.close()

    def _restored(self, setup: dict[str, Any]) -> Progress | None:
        if not (found := self._store.load()):
            return None
        progress, arrays = found
        console.say(
            f"Resuming at step {progress.step:,}, with {len(progress.epochs)} of "
            f"{self._config.train.epochs} epochs done."
        )
        if changed := [f"{k}={v}" for k, v in progress.setup.items() if setup[k] != v]:
            console.warn(
                f"The run had {' '.join(changed)}, so the model will differ slightly from one "
                "that was never stopped."
            )
        if progress.tally.documents and not self._config.train.deterministic:
            console.warn("With train.deterministic=false, this epoch may repeat or miss documents.")
        for name in self._trainer.state():
            self._trainer.restore(name, arrays[name])
        for name, best in self.best_weights.items():
            best[:] = arrays.get(_BEST + name, arrays[name])
        progress.setup = setup
        return progress

    def after_step(self, step: Step) -> None:
        progress, self._is_stopping = self.progress, step.is_last
        progress.losses.append(step.loss)
        if progress.step % _STEPS_BETWEEN_LOGS == 0:
            loss = sum(progress.losses) / len(progress.losses)
            values = {"loss": loss, "learning_rate": self._trainer.rate()}
            self.dashboard.scalars("step", values, progress.step)
            progress.losses.clear()
        if time.monotonic() > self._saved + 60 * self._config.train.checkpoint_minutes:
            self.save()

    def save(self) -> None:
        progress, arrays = self.progress, dict(self._trainer.state())
        is_best = progress.best_epoch == len(progress.epochs) and not progress.tally.documents
        if progress.best_epoch and not is_best:
            arrays |= {_BEST + name: value for name, value in self.best_weights.items()}
        progress.events = self.dashboard.sizes()
        self._store.save(progress, arrays)
        self._saved = time.monotonic()

    def end_epoch(self, must_stop: Callable[[], object]) -> bool:
        """Validate and save. If training is stopping, only save, and return False."""
        release_memory()
        progress, start = self.progress, time.perf_counter()
        if self._is_stopping or not (logits := self._logits(must_stop)):
            self.save()
            return False
        with blended(Blend.even([NETWORK], logits.labels), {NETWORK: logits}) as scores:
            ranking = Ranking.of(scores, self._truth)
            thresholds = tune_thresholds(ranking, ThresholdConfig())
            valid = measure(Outcome(scores, self._truth, ranking, thresholds))
        tally, epoch = progress.tally, len(progress.epochs) + 1
        figures = {
            "train_seconds": tally.seconds,
            "documents": tally.documents,
            "loss": tally.loss_sum / tally.documents,
            "documents_per_second": tally.documents / tally.seconds,
            "tokens_per_second": tally.tokens / tally.seconds,
            "input_wait_share": tally.waiting_seconds / tally.seconds,
            "valid_seconds": time.perf_counter() - start,
            "peak_memory_mb": peak_memory_mb(),
        }
        release_memory()
        self.dashboard.scalars("epoch", figures, epoch)
        self.dashboard.scalars("valid", {k: v for k, v in valid.items() if k != "documents"}, epoch)
        self.dashboard.curves(ranking, self._labels, valid["documents"], epoch)
        progress.add({"epoch": epoch, **figures, "valid": valid})
        if progress.best_epoch == epoch:
            logits, self._best_logits = self._best_logits, logits
            for name, variable in self._trainer.network.variables.items():
                self.best_weights[name][:] = variable.numpy()
        if logits:
            logits.close()
        self.save()
        console.say(
            f"Epoch {epoch}: {tally.seconds:,.1f} s, "
            f"{figures['documents_per_second']:,.0f} documents/s, loss {figures['loss']:.4f}, "
            f"micro F1 {valid['micro_f1']:.4f}, macro F1 {valid['macro_f1']:.4f}"
        )
        return True

    def best_logits(self) -> Scores:
        """Call this last: if the best epoch came before a stop, the network goes back to it."""
        if not self._best_logits:
            for name, value in self.best_weights.items():
                self._trainer.restore(name, value)
            self._best_logits = self._logits(lambda: False)
        assert self._best_logits
        return self._best_logits

    def _logits(self, must_stop: Callable[[], object]) -> Scores | None:
        logits = Scores(len(self._labels))
        with console.progress("Validating", self._batches.documents) as advance:
            for batch in self._batches.epoch(0, 0):
                if must_stop():
                    logits.close()
                    return None
                block = self._trainer.network.logits(batch.ids.numpy(), batch.lengths.numpy())
                if not np.isfinite(block).all():  # the last step's own loss came before the harm
                    raise diverged(math.nan, self.progress.step, self._config.train)
                places = np.searchsorted(self._rows, batch.rows.numpy())
                for place, row in zip(places.tolist(), block, strict=True):
                    logits.put(place, row[None])
                advance(len(block))
        return logits
