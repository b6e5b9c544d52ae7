"""The `train` command."""

from textclf.commands.run_summary import show_run
from textclf.config import Config
from textclf.runs.run import Run
from textclf.system import cluster, ray
from textclf.training.training import train
from textclf.training.workers import take_part


def run(config: Config) -> None:
    """Train, alone or as one of several workers, and print the scores and the next steps."""

    def lead(workers: cluster.Workers | None) -> None:
        show_run(Run(train(config, workers=workers).folder))

    with ray.connected(config) as config:
        if launcher := cluster.launcher():
            take_part(config, launcher, lead)
        else:
            lead(None)
