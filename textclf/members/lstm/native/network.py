"""Prediction with a trained network, in float32."""

import numpy as np

from textclf.members.lstm.native import predict
from textclf.members.lstm.native.parameters import Parameters
from textclf.members.lstm.native.records import TOKEN_BLOCKS
from textclf.members.lstm.native.workspace import Workspace, checked_batch
from textclf.members.lstm.weights import Architecture, Weights
from textclf.native.threads import Threads, new_board


class NativeNetwork:
    """Computes logits from weights that it shares with its caller, for one caller at a time.

    embedding: float32[vocabulary, padded width]
    """

    def __init__(
        self, embedding: np.ndarray, weights: Parameters, labels: int, threads: Threads
    ) -> None:
        self._labels, self._threads = labels, threads
        self._workspace = Workspace(embedding, weights, threads.count)
        self._is_packed = False

    def note_new_weights(self) -> None:
        """Have the next batch read the weights again."""
        self._is_packed = False

    def logits(self, ids: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Return float32[batch, labels] for [batch, time] ids, padded on the right."""
        ids, lengths = checked_batch(ids, lengths)
        rows, space = np.argsort(-lengths, kind="stable"), self._workspace
        logits = np.empty((len(rows), self._labels), np.float32)
        groups = space.load(ids, lengths, rows)
        pieces = 0 if self._is_packed else len(space.tasks.pack)
        board = new_board(pieces, space.plan.counts[TOKEN_BLOCKS], groups)
        shared = board, space.tasks, space.network, space.plan, space.batch
        self._threads.run(lambda thread: predict(*shared, space.scratches[thread]), groups)
        self._is_packed = True
        logits[rows] = space.batch.logits[: len(rows), : self._labels]
        return logits


class SharedNetwork:
    """Weights in Keras' layout, which any number of threads run at once, each on its own core."""

    def __init__(self, model: Architecture, weights: Weights) -> None:
        self._labels, embedding = len(weights["output_bias"]), weights["embedding"]
        self._dense = Parameters(model, self._labels)
        for name in self._dense.named():
            self._dense.assign(name, weights[name])
        if padding := self._dense.shape.width - embedding.shape[1]:
            embedding = np.pad(embedding, [(0, 0), (0, padding)])
        self._embedding = np.ascontiguousarray(embedding, np.float32)
        self._idle: list[NativeNetwork] = []

    def logits(self, ids: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Do what `NativeNetwork.logits` does."""
        try:
            network = self._idle.pop()
        except IndexError:
            network = NativeNetwork(self._embedding, self._dense, self._labels, Threads(1))
        logits = network.logits(ids, lengths)
        self._idle.append(network)
        return logits
