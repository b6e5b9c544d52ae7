"""The network as an ONNX graph around the fused LSTM op. Converters would make a slow Loop of it.

Inputs: `ids`, int32[batch, time], padded on the right, and `lengths`, int32[batch].
Output: `logits`, float32[batch, labels].
"""

from typing import NamedTuple

import numpy as np

from textclf.errors import ConfigError
from textclf.members.lstm.weights import GATES, Architecture, Weights, directions
from textclf.members.onnx.graph import FLOAT, INT64, MOST_WEIGHT_BYTES, Graph
from textclf.system.compact import Compact

_ONNX_GATES = ("input", "output", "forget", "cell")
_BELOW_EVERY_STATE = np.float32(-2)  # States lie between -1 and 1.
_BELOW_EVERY_KEY = np.float32(-1e30)


class _Sequences(NamedTuple):
    """The names of the tensors that pooling over time reads."""

    states: str  # float32[batch, time, directions, units], zeros over padding
    lengths: str  # int64[batch, 1]
    is_real: str  # bool[batch, time, 1], False on padding


def build_graph(model: Architecture, weights: Weights) -> bytes:
    """Return the contents of an .onnx file that computes a network's logits."""
    if sum(value.nbytes for value in weights.values()) > MOST_WEIGHT_BYTES:
        raise ConfigError(
            "The network is over ONNX's limit of 2 GB. Train with a smaller "
            "tokenizer.vocabulary_size or model.embedding_size."
        )
    graph = Graph()
    states, last_states = _add_lstm(graph, model, weights)
    if model.pooling == "last":
        pooled = graph.add("Transpose", last_states, perm=[1, 0, 2])
    else:
        sequences = _add_sequences(graph, states)
        pooled = _add_max_pooling(graph, sequences)
        if model.pooling == "mean_max":
            pooled = graph.add("Concat", _add_mean_pooling(graph, sequences), pooled, axis=2)
    features = graph.add("Flatten", pooled)
    logits = graph.add("Gemm", features, weights["output_kernel"], weights["output_bias"])
    if model.pooling == "attention":
        logits = graph.add("Add", logits, _add_attention(graph, sequences, weights))
    inputs = {"ids": ["batch", "time"], "lengths": ["batch"]}
    return graph.serialize(inputs, logits, "logits", ["batch", len(weights["output_bias"])])


def _add_lstm(graph: Graph, model: Architecture, weights: Weights) -> list[str]:
    """Embed the ids and run the LSTM.

    Returns all states, [time, directions, batch, units], and the last, [directions, batch, units].
    """

    def onnx_weight(part: str) -> np.ndarray:
        by_direction = [weights[f"{direction}_{part}"].T for direction in directions(model)]
        return np.stack([_reorder_gates(weight) for weight in by_direction])

    embedding, input_bias = weights["embedding"], onnx_weight("bias")
    recurrent_bias = np.zeros_like(input_bias)  # ONNX has two biases where Keras has one.
    return graph.add(
        "LSTM",
        graph.look_up(Compact.if_exact(embedding) or embedding, graph.add("Transpose", "ids")),
        onnx_weight("kernel"),
        onnx_weight("recurrent"),
        np.concatenate([input_bias, recurrent_bias], axis=1),
        "lengths",
        outputs=2,
        hidden_size=model.units,
        direction="bidirectional" if model.bidirectional else "forward",
    )


def _reorder_gates(weight: np.ndarray) -> np.ndarray:
    """Put the gates on a weight's first axis from Keras' order into ONNX's."""
    by_gate = dict(zip(GATES, np.split(weight, len(GATES)), strict=True))
    return np.concatenate([by_gate[gate] for gate in _ONNX_GATES])


def _add_sequences(graph: Graph, lstm_states: str) -> _Sequences:
    """Put the batch first in the LSTM's states, and work out which of them are over padding."""
    states = graph.add("Transpose", lstm_states, perm=[2, 0, 1, 3])
    steps = graph.add("Gather", graph.add("Shape", "ids"), 1)
    times = graph.add("Range", 0, steps, 1)
    lengths = graph.add("Unsqueeze", graph.add("Cast", "lengths", to=INT64), [1])
    is_real = graph.add("Unsqueeze", graph.add("Less", times, lengths), [2])
    return _Sequences(states, lengths, is_real)


def _add_max_pooling(graph: Graph, sequences: _Sequences) -> str:
    """Take each unit's highest state over real tokens: float32[batch, directions, units]."""
    is_real = graph.add("Unsqueeze", sequences.is_real, [3])
    masked = graph.add("Where", is_real, sequences.states, _BELOW_EVERY_STATE)
    return graph.add("ReduceMax", masked, axes=[1], keepdims=0)


def _add_mean_pooling(graph: Graph, sequences: _Sequences) -> str:
    """Average the states over real tokens: float32[batch, directions, units]."""
    sums = graph.add("ReduceSum", sequences.states, [1], keepdims=0)
    counts = graph.add("Cast", sequences.lengths, to=FLOAT)
    return graph.add("Div", sums, graph.add("Unsqueeze", counts, [2]))


def _add_attention(graph: Graph, sequences: _Sequences, weights: Weights) -> str:
    """Let each label weigh the tokens' votes for it: float32[batch, labels]."""
    states = graph.add("Reshape", sequences.states, [0, 0, -1])  # joins the directions
    keys = graph.add("MatMul", states, weights["key_kernel"])
    votes = graph.add("MatMul", states, weights["vote_kernel"])
    masked_keys = graph.add("Where", sequences.is_real, keys, _BELOW_EVERY_KEY)
    attention = graph.add("Softmax", masked_keys, axis=1)
    return graph.add("ReduceSum", graph.add("Mul", attention, votes), [1], keepdims=0)
