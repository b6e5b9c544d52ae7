"""The linear member's trainer."""

from collections.abc import Mapping, Sequence
from typing import Any

from textclf.config import Config
from textclf.errors import require
from textclf.members.base import Between, MemberTrainer, TrainedMember, TrainingJob
from textclf.members.linear.member import LinearMember
from textclf.scoring.learning_curve import SizePoint


class LinearTrainer(MemberTrainer):
    """Fits the support vector machines on whole texts of the training part."""

    marker_file = "baseline.json"

    def check(self, config: Config) -> None:
        """Refuse an install without Numba."""
        require("numba")

    def train(self, job: TrainingJob) -> TrainedMember:
        """Fit every label, on as many cores as the user allows."""
        from textclf.members.linear.fitting import train_baseline

        member, cost = train_baseline(job.shards, job.config)
        return TrainedMember(member, settled={"train.linear_cost": cost})

    def learning_curve(self, job: TrainingJob, trained: TrainedMember) -> list[SizePoint]:
        """Fit again on samples of the training part, with the cost that was settled on."""
        from textclf.members.linear.learning_curve import learning_curve

        assert isinstance(trained.member, LinearMember)
        return learning_curve(trained.member, job.shards, job.config.overruled(trained.settled))

    def search_space(self, config: Config) -> Mapping[str, Between | Sequence[Any]]:
        """Vary the cost and the features."""
        return {
            "train.linear_cost": Between(0.03, 10.0, is_logarithmic=True),
            "train.linear_characters": (True, False),
        }
