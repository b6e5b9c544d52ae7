"""What runs a trained network: the native kernel, TensorFlow or ONNX Runtime."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from textclf import native
from textclf.errors import ConfigError
from textclf.members.base import Hardware
from textclf.members.lstm.settings import KernelSettings, uses_card
from textclf.members.lstm.weights import ATTENTION_CELLS, Weights, architecture_of
from textclf.members.onnx.session import start_session

# The native kernel projects each distinct token once a batch, and holds only one group's states.
_NATIVE_BATCH_DOCUMENTS, _NATIVE_BATCH_TOKENS = 2048, 262_144
# cuDNN goes through a batch's times one after the other, so only a wide batch fills a card.
_CUDNN_BATCH_DOCUMENTS, _CUDNN_BATCH_TOKENS = 1024, 131_072


class Engine(NamedTuple):
    """A network that is ready to run."""

    name: str
    # From int32[batch, time] ids, padded on the right, and int32[batch] lengths to the logits.
    logits: Callable[[np.ndarray, np.ndarray], np.ndarray]
    batch_documents: int = 256
    batch_tokens: int = 32_768
    attention_cells: float = ATTENTION_CELLS  # tokens times labels


def weights_engine(weights: Weights, hardware: Hardware) -> Engine:
    """Run a run's weights, whichever kernel trained them. Only a GPU needs TensorFlow."""
    settings, place = architecture_of(weights), _scoring_kernel(hardware)
    if uses_card(place) or native.obstacle():
        from textclf.members.lstm.tensorflow import runtime
        from textclf.members.lstm.tensorflow.network import Network

        started = runtime.start(place)
        if started.kernel != "native":
            logits = Network(settings, weights, started, max_tokens=0).logits
            if started.kernel == "cudnn":
                return Engine("tensorflow", logits, _CUDNN_BATCH_DOCUMENTS, _CUDNN_BATCH_TOKENS)
            return Engine("tensorflow", logits)
    from textclf.members.lstm.native.network import SharedNetwork

    network = SharedNetwork(settings, weights)
    return Engine("native", network.logits, _NATIVE_BATCH_DOCUMENTS, _NATIVE_BATCH_TOKENS, math.inf)


def _scoring_kernel(hardware: Hardware) -> KernelSettings:
    """Choose the quickest kernel, or Keras' own if cuDNN fails on a card that is demanded."""
    quickest = KernelSettings(hardware.device, hardware.threads)
    try:
        uses_card(quickest)
    except ConfigError:
        return replace(quickest, kernel="keras")
    return quickest


def onnx_engine(graph: bytes) -> Engine:
    """Run an export's graph on ONNX Runtime."""
    session = start_session(graph, threads=1)

    def logits(ids: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        return session.run(None, {"ids": ids, "lengths": lengths})[0]

    return Engine("onnx", logits)
