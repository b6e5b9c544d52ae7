"""Report the course of training, to the terminal and to TensorBoard."""

from textclf.members.base import TrainingJob
from textclf.members.checkpoints import Progress
from textclf.members.epochs.dashboard import Dashboard
from textclf.members.epochs.validation import Validation
from textclf.members.history import EpochFigures
from textclf.system import console

_STEPS_BETWEEN_POINTS = 20


class TrainingLog:
    """Carries on the event files from where `progress` left them."""

    def __init__(self, job: TrainingJob, progress: Progress) -> None:
        self._labels, self._progress = job.shards.labels, progress
        self.dashboard = Dashboard(job.tensorboard, progress.events)
        if not progress.events:
            self.dashboard.settings(job)

    def step(self, loss: float, learning_rate: float) -> None:
        """Note a step's loss, and now and then write the mean since the last point."""
        losses = self._progress.losses
        losses.append(loss)
        if self._progress.step % _STEPS_BETWEEN_POINTS == 0:
            point = {"loss": sum(losses) / len(losses), "learning_rate": learning_rate}
            self.dashboard.scalars("step", point, self._progress.step)
            losses.clear()

    def epoch(self, number: int, figures: EpochFigures, validation: Validation) -> None:
        """Write an epoch's times, scores and curves."""
        scores = {name: value for name, value in validation.metrics.items() if name != "documents"}
        self.dashboard.scalars("epoch", figures, number)
        self.dashboard.scalars("valid", scores, number)
        self.dashboard.curves(validation.ranking, self._labels, number)

    def announce_epoch(self) -> None:
        """Print the line for the epoch that has just ended."""
        result = self._progress.epochs[-1]
        console.say(
            f"Epoch {result['epoch']}: {result['train_seconds']:,.1f} s, "
            f"{result['documents_per_second']:,.0f} documents/s, loss {result['loss']:.4f}, "
            f"micro F1 {result['valid']['micro_f1']:.4f}, "
            f"macro F1 {result['valid']['macro_f1']:.4f}"
        )
