"""What the first worker does between steps and epochs, while the others only train."""

from collections.abc import Callable

from textclf.members.base import TrainingJob
from textclf.members.checkpoints import Tally
from textclf.members.epochs.checkpoint_manager import CheckpointManager
from textclf.members.epochs.stepping import Step, Trainer
from textclf.members.epochs.training_log import TrainingLog
from textclf.members.epochs.validation import Validator
from textclf.members.history import EpochFigures, EpochResult
from textclf.scoring.scores import Scores
from textclf.system.machine import peak_memory_mb, release_memory
from textclf.system.stopwatch import Stopwatch


class Chief:
    """Calls the validator, the log and the checkpoint manager at the right moments."""

    def __init__(self, trainer: Trainer, validator: Validator, job: TrainingJob) -> None:
        self._trainer, self._stage = trainer, job.stopwatch.stage
        self._validator = validator
        self._after_epoch = job.after_epoch
        self.checkpoints = CheckpointManager(trainer, job)
        self.progress = self.checkpoints.restore_or_start()
        self.log = TrainingLog(job, self.progress)
        self._best_logits: Scores | None = None
        self._is_stopping = False

    def close(self) -> None:
        """Close the event file."""
        self.log.dashboard.close()

    def after_step(self, step: Step) -> None:
        """Log a step, and save if that is due and the trainer is not some steps ahead."""
        self._is_stopping = step.is_last
        self.log.step(step.loss, self._trainer.rate())
        if self.checkpoints.is_due and self.progress.step == self._trainer.step:
            self._save()

    def after_epoch(self, must_stop: Callable[[], object]) -> bool:
        """Validate, log and save. If training is stopping, only save, and return False."""
        release_memory()
        stopwatch = Stopwatch()
        with self._stage("validation"):
            logits = None if self._is_stopping else self._validator.logits(must_stop)
            validation = self._validator.score(logits) if logits else None
        if not validation:
            self._save()
            return False
        figures = _figures(self.progress.tally, stopwatch.seconds)
        release_memory()
        epoch = len(self.progress.epochs) + 1
        self.log.epoch(epoch, figures, validation)
        self.progress.end_epoch(EpochResult(epoch=epoch, **figures, valid=validation.metrics))
        if self.progress.best_epoch == epoch:
            self.checkpoints.keep_as_best()
            logits, self._best_logits = self._best_logits, logits
        if logits:
            logits.close()
        self._save()
        self.log.announce_epoch()
        if self._after_epoch:
            self._after_epoch(self.progress.epochs[-1])
        return True

    def best_logits(self) -> Scores | None:
        """Return the best epoch's validation logits. Call this once training is over."""
        if self._best_logits:
            return self._best_logits
        self.checkpoints.restore_best()  # That epoch came before a stop.
        return self._validator.logits()

    def _save(self) -> None:
        self.checkpoints.save(self.progress, self.log.dashboard.sizes())


def _figures(tally: Tally, valid_seconds: float) -> EpochFigures:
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
