"""The `demo` command."""

from pathlib import Path

from textclf.config import Config
from textclf.errors import ConfigError
from textclf.shards.demo import write_demo
from textclf.system import console


def run(config: Config) -> None:
    """Write the synthetic support tickets to a new file."""
    output = Path(config.output) if config.output else None
    if output and output.exists():
        raise ConfigError(f"{output} exists already. Choose another with output=FILE.")
    path = write_demo(config.demo, config.seed, output)
    console.result(f"{config.demo.documents:,} synthetic tickets: {path}")
