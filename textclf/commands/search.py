"""The `search` command."""

from textclf.commands.run_summary import show_run
from textclf.config import Config, as_words
from textclf.errors import ConfigError, require
from textclf.scoring.metrics import HEADLINE
from textclf.system import cluster, console, ray
from textclf.system.invocation import repeated_command


def run(config: Config) -> None:
    """Search, and print the winner's scores and the command that trains it."""
    require("optuna")
    from textclf.training.search.searching import search

    if cluster.launcher():
        raise ConfigError("A search runs on one worker. Launch a single task.")
    with ray.connected(config) as own_config:
        found = search(own_config)
    show_run(found.run)
    console.result(
        f"\nIn {found.trials:,} trials, the validation {HEADLINE[found.metric]} went from the "
        f"default's {found.default_score:.4f} to {found.best_score:.4f}. The best of many is "
        "flattered by luck, which the interval above does not allow for. To train it again, type:\n"
        f"  {repeated_command('train', as_words(found.keys), without=('run', 'search.minutes'))}"
    )
