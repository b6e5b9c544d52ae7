"""The trained network with its tokenizer, and their files."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from threading import Lock
from typing import Any, Self

import numpy as np

from textclf import native
from textclf.config import ExportConfig, Keys
from textclf.errors import ConfigError
from textclf.members.base import Hardware, Member, StoredMember
from textclf.members.lstm.engines import Engine, onnx_engine, weights_engine
from textclf.members.lstm.weights import Weights, architecture_of
from textclf.scoring.scores import Scores
from textclf.system.compact import compact_arrays, expand_arrays
from textclf.system.forks import no_fork
from textclf.system.storage import read_arrays, write_arrays
from textclf.text.texts import Texts
from textclf.text.tokenizer import Tokenizer

_TOKENIZER, _WEIGHTS = "tokenizer.json", "weights.npz"
_GRAPH, _SAVED_MODEL = "model.onnx", "saved_model"
_starting = Lock()  # or each scoring thread would build a network of its own


class LSTMMember(Member):
    """Tokenizes texts and runs the network on them. Without weights, it is given an engine."""

    title = "neural network"
    has_own_folder = False
    main_file = _WEIGHTS
    is_data_hungry = True

    def __init__(
        self,
        tokenizer: Tokenizer,
        labels: int,
        weights: Weights,
        hardware: Hardware,
        engine: Engine | None = None,
    ) -> None:
        self.tokenizer = tokenizer
        self.weights = weights
        self._labels = labels
        self._hardware = hardware
        self._engine = engine

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | ({"_engine": None} if self.weights else {})

    def prepare(self) -> None:
        """Start the engine."""
        self._started_engine()

    @property
    def runtime(self) -> str:
        """The engine's name."""
        return self._started_engine().name

    @property
    def can_use_gpu(self) -> bool:
        """Whether it is a run's, since an export runs on the CPU."""
        return bool(self.weights) and self._hardware.device != "cpu"

    @property
    def shape(self) -> Keys:
        """The keys that decide the shapes of its weights."""
        return {k: v for k, v in architecture_of(self.weights).keys().items() if "dropout" not in k}

    def logits(self, texts: Texts) -> Scores:
        """Run the texts in batches of similar length, and put the rows back in order."""
        engine, tokens = self._started_engine(), self.tokenizer.split(texts)
        all_ids, lengths = self.tokenizer.ids(tokens), tokens.lengths
        starts = np.cumsum(lengths) - lengths
        logits = np.empty((len(texts), self._labels), np.float32)
        for rows in self._batches(lengths, engine):
            times = np.arange(lengths[rows[0]])
            ids = all_ids.take(starts[rows, None] + times, mode="clip")
            ids[times >= lengths[rows, None]] = 0
            logits[rows] = engine.logits(ids, lengths[rows])
        return Scores.dense(logits)

    @property
    def max_tokens(self) -> int:
        """The tokenizer's limit."""
        return self.tokenizer.max_tokens

    def count_cut(self, texts: Texts) -> int:
        """Count the texts that the tokenizer cuts, unless the network is meant to read excerpts."""
        if self.tokenizer.is_excerpt:
            return 0
        tokens = self.tokenizer.split(texts)
        return int((tokens.full_lengths > tokens.lengths).sum())

    def save(self, folder: Path) -> None:
        """Write the tokenizer and the weights."""
        self.tokenizer.save(folder / _TOKENIZER)
        write_arrays(folder / _WEIGHTS, compact_arrays(self.weights))

    @classmethod
    def load(cls, stored: StoredMember) -> Self:
        """Read the tokenizer and the weights, or an export's graph where no kernel can run them."""
        tokenizer, labels = Tokenizer.load(stored.folder / _TOKENIZER), len(stored.labels)
        if stored.is_export and stored.hardware.device == "gpu":
            raise ConfigError("An export runs on the CPU. Leave device=gpu out, or name the run.")
        hardware = replace(stored.hardware, device="cpu") if stored.is_export else stored.hardware
        if stored.is_export and (native.obstacle() or not (stored.folder / _WEIGHTS).exists()):
            engine = onnx_engine((stored.folder / _GRAPH).read_bytes())
            return cls(tokenizer, labels, {}, hardware, engine)
        weights = expand_arrays(read_arrays(stored.folder / _WEIGHTS))
        if len(weights["embedding"]) != len(tokenizer.vocabulary):
            raise ValueError(f"{_WEIGHTS} is for another {_TOKENIZER}")
        if len(weights["output_bias"]) != labels:
            raise ValueError(f"{_WEIGHTS} is for other labels")
        return cls(tokenizer, labels, weights, hardware)

    def export(self, folder: Path, options: ExportConfig) -> Mapping[str, Member]:
        """Write what `save` does, less private words, and an ONNX graph or also a SavedModel."""
        from textclf.members.lstm.onnx_graph import build_graph

        tokenizer = self.tokenizer.mask_private()
        LSTMMember(tokenizer, self._labels, self.weights, self._hardware).save(folder)
        (folder / _GRAPH).write_bytes(build_graph(architecture_of(self.weights), self.weights))
        engines = {_GRAPH: onnx_engine((folder / _GRAPH).read_bytes())}
        if options.saved_model:
            from textclf.members.lstm.tensorflow.saved_model import write_saved_model

            engines[_SAVED_MODEL] = write_saved_model(self.weights, folder / _SAVED_MODEL)
        return {
            file: LSTMMember(tokenizer, self._labels, {}, self._hardware, engine)
            for file, engine in engines.items()
        }

    def _started_engine(self) -> Engine:
        if self._engine is None:
            with no_fork(), _starting:
                self._engine = self._engine or weights_engine(self.weights, self._hardware)
        return self._engine

    def _batches(self, lengths: np.ndarray, engine: Engine) -> Iterator[np.ndarray]:
        """Yield the rows of each batch, the longest first."""
        most_tokens = engine.batch_tokens
        if not self.weights or "key_kernel" in self.weights:  # A graph may have attention too.
            most_tokens = int(min(most_tokens, engine.attention_cells / self._labels))
        waiting = np.argsort(-lengths, kind="stable")
        while len(waiting):
            size = min(engine.batch_documents, max(most_tokens // lengths[waiting[0]], 1))
            yield waiting[:size]
            waiting = waiting[size:]
