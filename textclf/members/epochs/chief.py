"""What the first worker does between steps and epochs: validate, log and keep checkpoints."""

import time
from collections.abc import Callable

import numpy as np

from textclf.config import Goal
from textclf.datasets.dataset import Dataset
from textclf.members.base import Workplace
from textclf.members.checkpoints import (
    EpochFigures,
    EpochResult,
    EpochTotals,
    History,
    Progress,
    Setup,
)
from textclf.members.dashboard import Dashboard
from textclf.members.epochs.changed_rows import Bases, with_unchanged, without_unchanged
from textclf.members.epochs.learner import Feed, Learner, Schedule, Step
from textclf.scoring.decision import DecisionRule
from textclf.scoring.metrics import Outcome, measure
from textclf.scoring.ranking import Ranking
from textclf.scoring.scores import Scores
from textclf.scoring.thresholds import tune_thresholds
from textclf.system import log
from textclf.system.machine import peak_memory_mb, release_memory
from textclf.system.stopwatch import Stopwatch

_BEST = "best/"  # before the names of the best epoch's arrays in a checkpoint
_STEPS_BETWEEN_POINTS = 20  # in TensorBoard


class Chief:
    """Making one takes the learner to the newest checkpoint, if there is any.

    pretrained: tables that some weights started as, and that will be given again on resuming
    """

    def __init__(
        self,
        learner: Learner,
        schedule: Schedule,
        valid: Dataset,
        feed: Feed,
        place: Workplace,
        pretrained: Bases | None = None,
    ) -> None:
        self._bases: dict[str, np.ndarray] = {}
        for name, table in (pretrained or {}).items():
            zeros = np.broadcast_to(np.float32(0), table.shape)
            self._bases |= {
                name: table,
                _BEST + name: table,
                f"m/{name}": zeros,
                f"v/{name}": zeros,
            }
        self._learner, self._schedule, self._place = learner, schedule, place
        self._valid, self._valid_passes = valid, feed.epochs(0, 0)
        # These are overwritten in place, to spare memory.
        self.best_weights = {name: value.copy() for name, value in learner.weights().items()}
        self.progress = self._restore() or Progress([0, schedule.epochs], learner.setup)
        self.dashboard = Dashboard(place.monitor.tensorboard, self.progress.events)
        if not self.progress.events:
            self.dashboard.hyperparameters(place.monitor.hyperparameters, place.monitor.title)
        self._best_logits: Scores | None = None
        self._is_stopping, self._saved_at = False, time.monotonic()

    @property
    def history(self) -> History:
        """The epochs so far."""
        return History(self.progress.setup, self.progress.epochs, self.progress.best_epoch)

    def close(self) -> None:
        """Close the event file."""
        self.dashboard.close()

    def after_step(self, step: Step) -> None:
        """Log a step, and save if that is due and the learner is not some steps ahead."""
        progress, self._is_stopping = self.progress, step.is_last
        progress.losses.append(step.loss)
        if progress.step % _STEPS_BETWEEN_POINTS == 0:
            point = {"loss": np.mean(progress.losses), "learning_rate": self._learner.rate()}
            self.dashboard.scalars("step", point, progress.step)
            progress.losses.clear()
        is_due = time.monotonic() > self._saved_at + 60 * self._schedule.checkpoint_minutes
        if is_due and progress.step == self._learner.step:
            self._save()

    def after_epoch(self, must_stop: Callable[[], object]) -> bool:
        """Validate, log and save. If training is stopping, only save, and return False."""
        release_memory()
        stopwatch, progress = Stopwatch(), self.progress
        with self._place.monitor.stopwatch.stage("validation"):
            logits = None if self._is_stopping else self._validate(must_stop)
            if logits is None:
                self._save()
                return False
            outcome = uncalibrated_outcome(logits, self._valid)
            metrics = measure(outcome)
        epoch, figures = len(progress.epochs) + 1, _figures(progress.tally, stopwatch.seconds)
        self.dashboard.scalars("epoch", figures, epoch)
        self.dashboard.scalars(
            "valid", {k: v for k, v in metrics.items() if k != "documents"}, epoch
        )
        self.dashboard.curves("epoch_", outcome.ranking, self._valid.labels, epoch)
        progress.end_epoch(EpochResult(epoch=epoch, **figures, valid=metrics))
        if progress.best_epoch == epoch:
            self._best_logits = logits
            for name, value in self._learner.weights().items():
                self.best_weights[name][:] = value
        self._save()
        log.info(
            f"Epoch {epoch}: {figures['train_seconds']:,.1f} s, "
            f"{figures['documents_per_second']:,.0f} documents/s, loss {figures['loss']:.4f}, "
            f"micro F1 {metrics['micro_f1']:.4f}, macro F1 {metrics['macro_f1']:.4f}"
        )
        if self._place.monitor.after_epoch:
            self._place.monitor.after_epoch(progress.epochs[-1])
        return True

    def best_logits(self) -> Scores:
        """Return the best epoch's validation logits. The learner cannot train on afterwards."""
        if self._best_logits is None:  # That epoch came before a stop.
            for name, value in self.best_weights.items():
                self._learner.restore(name, value)
            self._best_logits = self._validate(lambda: False)
        assert self._best_logits is not None
        return self._best_logits

    def _validate(self, must_stop: Callable[[], object]) -> Scores | None:
        """Return the logits in the corpus's order, or None if told to stop for good."""
        blocks, rows = [], []
        with log.progress("Validating", len(self._valid)) as advance:
            for batch in filter(None, next(self._valid_passes)):
                if must_stop():
                    return None
                block = self._learner.logits(np.asarray(batch.ids), np.asarray(batch.lengths))
                if not np.isfinite(block).all():  # The last step's own loss came before the harm.
                    raise self._learner.diverged(np.nan, self._learner.step)
                blocks.append(Scores.dense(block).compact(self._valid.kept_labels))
                rows.append(np.asarray(batch.rows))
                advance(len(block))
        return Scores.concatenate(blocks)[np.argsort(np.concatenate(rows))]

    def _restore(self) -> Progress | None:
        if not (checkpoint := self._place.checkpoints.load()):
            return None
        progress, arrays = checkpoint.progress, with_unchanged(checkpoint.arrays, self._bases)
        log.info(
            f"Resuming at step {progress.step:,}, with {len(progress.epochs)} of "
            f"{self._schedule.epochs} epochs done."
        )
        _warn_of_other_setup(progress.setup, self._learner.setup)
        if progress.tally.documents and not self._schedule.deterministic:
            log.warn("With train.deterministic=false, this epoch may repeat or miss documents.")
        for name in self._learner.state():
            self._learner.restore(name, arrays[name])
        for name, best in self.best_weights.items():
            best[:] = arrays.get(_BEST + name, arrays[name])
        self._place.monitor.stopwatch.add(progress.seconds)
        progress.setup = self._learner.setup
        return progress

    def _save(self) -> None:
        """Write a checkpoint. The best weights are left out where they are the current ones."""
        progress, arrays = self.progress, self._learner.state()
        stopwatch = self._place.monitor.stopwatch
        is_at_best = progress.best_epoch == len(progress.epochs) and not progress.tally.documents
        if progress.best_epoch and not is_at_best:
            arrays = arrays | {_BEST + name: value for name, value in self.best_weights.items()}
        progress.events, progress.seconds = self.dashboard.sizes(), stopwatch.seconds
        with stopwatch.stage("checkpoints"):
            self._place.checkpoints.save(progress, without_unchanged(arrays, self._bases))
        self._saved_at = time.monotonic()


def uncalibrated_outcome(logits: Scores, valid: Dataset) -> Outcome:
    """Take a member's logits as they are, at the threshold with the best micro-F1."""
    scores, truth = logits.sigmoid(), valid.truth
    ranking = Ranking.of(scores, truth)
    return Outcome(
        scores, DecisionRule(tune_thresholds(ranking, Goal())).chosen(scores), truth, ranking
    )


def _figures(tally: EpochTotals, valid_seconds: float) -> EpochFigures:
    return EpochFigures(
        train_seconds=tally.seconds,
        documents=tally.documents,
        loss=tally.loss_sum / tally.documents,
        documents_per_second=tally.documents / tally.seconds,
        tokens_per_second=tally.tokens / tally.seconds,
        input_wait_share=tally.waiting_seconds / tally.seconds,
        valid_seconds=valid_seconds,
        peak_memory_mb=peak_memory_mb(),
    )


def _warn_of_other_setup(before: Setup, now: Setup) -> None:
    current = dict(now)
    if now["kernel"] == "native":  # whose result is the same on any number of threads
        current["threads"] = before["threads"]
    if changes := [f"{key}={value}" for key, value in before.items() if current[key] != value]:
        log.warn(
            f"The run had {' '.join(changes)}, so the model will differ slightly from one "
            "that was never stopped."
        )
