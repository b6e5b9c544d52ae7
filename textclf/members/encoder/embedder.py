"""Texts to vectors on ONNX Runtime, and the files that this takes."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from textclf.members.encoder.tokens import TokenCutter
from textclf.members.onnx.session import start_session
from textclf.system.records import StoredRecord
from textclf.system.storage import damaged, replacing


class _Description(StoredRecord):
    """What is stored beside the graph."""

    format_version: int = 1
    source: str
    max_tokens: int
    tokenizer: str


class Embedder:
    """A transformer's graph with its tokenizer. Each core works on a text of its own."""

    def __init__(self, graph: bytes, cutter: TokenCutter, source: str, cores: int) -> None:
        self.cutter, self.source = cutter, source
        self._graph, self._cores = graph, cores

    @cached_property
    def session(self) -> Any:
        """The runtime, which takes a moment to start."""
        return start_session(self._graph, threads=1)

    def vectors(self, texts: Sequence[str]) -> np.ndarray:
        """Return float32[texts, width]."""
        session = self.session

        def vector(text: str) -> np.ndarray:
            return session.run(None, {"ids": self.cutter(text).ids})[0]

        with ThreadPoolExecutor(self._cores) as threads:
            rows = list(threads.map(vector, texts))
        return np.array(rows, np.float32).reshape(len(texts), *session.get_outputs()[0].shape)

    def save(self, stem: Path) -> None:
        """Write `stem`.onnx and `stem`.json."""
        with replacing(stem.with_suffix(".onnx")) as partial:
            partial.write_bytes(self._graph)
        _Description(
            source=self.source,
            max_tokens=self.cutter.max_tokens,
            tokenizer=self.cutter.description,
        ).write(stem.with_suffix(".json"))

    @classmethod
    def load(cls, stem: Path, cores: int) -> Self:
        """Read what `save` wrote."""
        stored, path = _Description.read(stem.with_suffix(".json")), stem.with_suffix(".onnx")
        try:
            graph = path.read_bytes()
        except OSError as error:
            raise damaged(path, error) from error
        cutter = TokenCutter(stored.tokenizer, stored.max_tokens)
        return cls(graph, cutter, stored.source, cores)
