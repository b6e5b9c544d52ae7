"""An export folder, and its network on ONNX Runtime."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from textclf.config import Config
from textclf.errors import ConfigError, StorageError, needs
from textclf.model.classifier import Logits
from textclf.system.machine import usable_cores
from textclf.system.storage import read_json

FORMAT_VERSION = 1
DESCRIPTION = "export.json"
GRAPH = "model.onnx"


def is_export(folder: Path) -> bool:
    return (folder / DESCRIPTION).is_file()


def describe_export(folder: Path) -> dict[str, Any]:
    return read_json(folder / DESCRIPTION, FORMAT_VERSION)


class OnnxNetwork:
    """Starts to load at once, on another thread."""

    def __init__(self, folder: Path, config: Config) -> None:
        if config.device == "gpu":
            raise ConfigError("An export runs on the CPU. Leave device=gpu out, or name the run.")
        expected = describe_export(folder)["graph_sha256"]
        pool = ThreadPoolExecutor(1)
        self._session = pool.submit(_open, folder / GRAPH, expected, config.threads)
        pool.shutdown(wait=False)

    def logits(self) -> Logits:
        """Wait until the graph is loaded."""
        session = self._session.result()

        def run(ids: np.ndarray, lengths: np.ndarray) -> np.ndarray:
            return session.run(None, {"ids": ids, "lengths": lengths})[0]

        return run


def _open(path: Path, expected: str, threads: int | None) -> Any:
    with needs("onnx"):
        import onnxruntime

    graph = path.read_bytes() if path.is_file() else b""
    if hashlib.sha256(graph).hexdigest() != expected:
        raise StorageError(f"{path} is missing or has changed. Copy or export it again.")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or usable_cores()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # tokenizing goes on
    options.enable_mem_pattern = False  # It would keep a plan for every shape of batch.
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
