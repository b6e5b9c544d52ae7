"""The synthetic demo corpus as a file, for commands that were given no data."""

from pathlib import Path

import orjson

from textclf.config import Config, DemoConfig
from textclf.corpus.demo import tickets
from textclf.system.storage import replacing

_HOME = Path("data/demo")


def asks_for_demo(config: Config) -> bool:
    """Tell whether any key under `demo` was given."""
    return bool(config.demo.model_fields_set)


def write_demo(size: DemoConfig, seed: int, path: Path | None = None) -> Path:
    """Write JSON Lines, by default under a name that says which corpus it is."""
    path = path or _HOME / f"demo-{size.documents}x{size.words}-{seed}.jsonl"
    if not path.exists():
        with replacing(path) as partial, partial.open("wb") as file:
            for ticket in tickets(size.documents, size.words, seed):
                row = {"id": ticket.id, "text": ticket.text, "labels": ticket.labels}
                file.write(orjson.dumps(row) + b"\n")
    return path
