"""The linear member's trainer."""

from textclf.config import Config
from textclf.errors import require
from textclf.members.base import Hardware, MemberTrainer, TrainedMember, TrainingJob


class LinearTrainer(MemberTrainer):
    """Fits the support vector machines on whole texts of the training part."""

    marker_file = "baseline.json"

    def check(self, config: Config) -> None:
        """Refuse an install without Numba."""
        require("numba")

    def train(self, job: TrainingJob) -> TrainedMember:
        """Fit every label, on as many cores as the user allows."""
        from textclf.members.linear.fitting import train_baseline

        cores = Hardware.of(job.config).cores
        return TrainedMember(train_baseline(job.shards, job.config.seed, cores))
