"""Write the synthetic demo corpus to a file."""

from pathlib import Path

import orjson

from textclf.config import Config
from textclf.corpus.demo import tickets
from textclf.errors import ConfigError
from textclf.system import console
from textclf.system.storage import replacing

_HOME = Path("data/demo")


def run(config: Config) -> None:
    if config.output and Path(config.output).exists():
        raise ConfigError(f"{config.output} exists already. Choose another with output=FILE.")
    path = write_demo(config, Path(config.output) if config.output else None)
    console.result(f"{config.demo.documents:,} synthetic tickets: {path}")


def write_demo(config: Config, path: Path | None = None) -> Path:
    """Write JSON Lines, by default under a name that says which corpus it is."""
    demo = config.demo
    path = path or _HOME / f"demo-{demo.documents}x{demo.words}-{config.seed}.jsonl"
    if not path.exists():
        with replacing(path) as partial, partial.open("wb") as file:
            for id_, text, labels, *_ in tickets(demo.documents, demo.words, config.seed):
                file.write(orjson.dumps({"id": id_, "text": text, "labels": labels}) + b"\n")
    return path
