"""Texts to vectors on ONNX Runtime, and the files that this takes."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from threading import Semaphore
from typing import Any, NamedTuple, Self

import numpy as np

from textclf.members.onnx.session import start_session
from textclf.system import log
from textclf.system.records import StoredRecord
from textclf.system.storage import damaged, replacing

_CHARACTERS_A_TOKEN = 40  # more than any text has, so what lies beyond need not be tokenized


class EncodedText(NamedTuple):
    """One text."""

    ids: np.ndarray  # int32[tokens], at least one
    is_cut: bool


class TokenCutter:
    """Tokenizes whole texts as the model was trained to see them, with its special tokens.

    description: the contents of the model's tokenizer.json
    prompt: goes before every text
    """

    def __init__(self, description: str, max_tokens: int, prompt: str, lowers: bool) -> None:
        import tokenizers

        self.description, self.max_tokens = description, max_tokens
        self.prompt, self.lowers = prompt, lowers
        self._tokenizer = tokenizers.Tokenizer.from_str(description)
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(max_tokens)

    def __call__(self, text: str) -> EncodedText:
        """Return the ids of a text's first tokens."""
        start = text[: _CHARACTERS_A_TOKEN * self.max_tokens]
        read = (self.prompt + start).encode(errors="replace").decode()
        encoding = self._tokenizer.encode(read.lower() if self.lowers else read)
        is_cut = bool(encoding.overflowing) or len(start) < len(text)
        return EncodedText(np.array(encoding.ids or [0], np.int32), is_cut)

    def say_how_many_are_cut(self, texts: Iterable[EncodedText]) -> None:
        """Tell the user how many documents the encoder does not read to their end."""
        is_cut = [text.is_cut for text in texts]
        log.info(
            f"{sum(is_cut):,} of {len(is_cut):,} documents are cut to the encoder's "
            f"{self.max_tokens:,} tokens (encoder.max_tokens)."
        )


class _Description(StoredRecord):
    """What is stored beside the graph."""

    format_version: int = 2
    source: str
    max_tokens: int
    tokenizer: str
    prompt: str = ""
    lowers: bool = False


class Embedder:
    """A transformer's graph with its tokenizer. Each core works on a text of its own."""

    def __init__(self, graph: bytes, cutter: TokenCutter, source: str, cores: int) -> None:
        self.cutter, self.source = cutter, source
        self._graph, self._cores = graph, cores
        self._free_cores = Semaphore(cores)  # Several threads may ask for vectors at once.

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._graph, self.cutter, self.source, self._cores)

    @cached_property
    def session(self) -> Any:
        """The runtime, which takes a moment to start."""
        return start_session(self._graph, threads=1)

    def vectors(self, texts: Sequence[str]) -> np.ndarray:
        """Return float32[texts, width]."""
        session = self.session

        def vector(text: str) -> np.ndarray:
            with self._free_cores:
                return session.run(None, {"ids": self.cutter(text).ids})[0]

        with ThreadPoolExecutor(self._cores) as threads:
            rows = list(threads.map(vector, texts))
        return np.array(rows, np.float32).reshape(len(texts), *session.get_outputs()[0].shape)

    def save(self, path: Path) -> None:
        """Write the graph, and a .json file beside it."""
        with replacing(path) as partial:
            partial.write_bytes(self._graph)
        _Description(
            source=self.source,
            max_tokens=self.cutter.max_tokens,
            tokenizer=self.cutter.description,
            prompt=self.cutter.prompt,
            lowers=self.cutter.lowers,
        ).write(path.with_suffix(".json"))

    @classmethod
    def load(cls, path: Path, cores: int) -> Self:
        """Read what `save` wrote."""
        stored = _Description.read(path.with_suffix(".json"))
        try:
            graph = path.read_bytes()
        except OSError as error:
            raise damaged(path, error) from error
        cutter = TokenCutter(stored.tokenizer, stored.max_tokens, stored.prompt, stored.lowers)
        return cls(graph, cutter, stored.source, cores)
