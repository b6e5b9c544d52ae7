"""The synthetic demo corpus as a file, for commands that were given no data."""

from collections.abc import Iterable
from pathlib import Path
from typing import IO

import orjson

from textclf.config import Config, DemoConfig
from textclf.corpus.demo import tickets
from textclf.corpus.document import Document
from textclf.system.storage import replacing

_HOME = Path("data/demo")


def asks_for_demo(config: Config) -> bool:
    """Tell whether any key under `demo` was given."""
    return bool(config.demo.model_fields_set)


def write_demo(size: DemoConfig, seed: int) -> Path:
    """Write the corpus unless it is there, under a name that says which it is."""
    path = _HOME / f"demo-{size.documents}x{size.words}-{seed}.jsonl"
    if not path.exists():
        with replacing(path) as partial, partial.open("wb") as file:
            write_lines(file, tickets(size.documents, size.words, seed))
    return path


def write_lines(file: IO[bytes], documents: Iterable[Document]) -> None:
    """Write documents as JSON Lines."""
    for document in documents:
        row = {"id": document.id, "text": document.text, "labels": document.labels}
        file.write(orjson.dumps(row) + b"\n")
