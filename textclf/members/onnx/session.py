"""Start ONNX Runtime on a graph."""

import os
from typing import Any

from textclf.errors import needs


def runtime() -> Any:
    """Import ONNX Runtime, with its telemetry off."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # which is read during the import
    with needs("onnx"):
        import onnxruntime

    onnxruntime.disable_telemetry_events()  # in case the user's program imported it first
    return onnxruntime


def start_session(graph: bytes, threads: int) -> Any:
    """Return a session on the CPU, which several threads may run at once."""
    onnxruntime = runtime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # tokenizing goes on
    options.enable_mem_pattern = False  # It would keep a plan for every shape of batch.
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
