"""The network as an ONNX graph around the fused LSTM op. Converters would make a slow Loop of it.

Inputs: `ids`, int32[batch, time], padded on the right, and `lengths`, int32[batch].
Output: `logits`, float32[batch, labels].
"""

from typing import Any

import numpy as np

from textclf.config import ModelConfig
from textclf.errors import ConfigError, needs
from textclf.members.lstm.weights import Weights, directions

with needs("onnx"):
    from onnx import TensorProto, helper, numpy_helper

_OPSET, _IR_VERSION = 17, 8
_GATES = [0, 3, 1, 2]  # Keras orders them i, f, c, o, and ONNX i, o, f, c.
_MOST_BYTES = 2**31 - 2**20


class _Builder:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def __call__(self, op: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> Any:
        """Add a node, and return its output's name or names. Inputs are names or constants."""
        names = [self._name(value) for value in inputs]
        results = [f"{op}_{len(self.nodes)}_{number}" for number in range(outputs)]
        self.nodes.append(helper.make_node(op, names, results, **attributes))
        return results if outputs > 1 else results[0]

    def _name(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name


def build_graph(model: ModelConfig, weights: Weights) -> bytes:
    if sum(value.nbytes for value in weights.values()) > _MOST_BYTES:
        raise ConfigError(
            "The network is over ONNX's limit of 2 GB. Train with a smaller "
            "tokenizer.vocabulary_size or model.embedding_size."
        )
    node = _Builder()

    def stacked(part: str) -> np.ndarray:
        own = [weights[f"{direction}_{part}"].T for direction in directions(model)]
        return np.stack([np.concatenate(np.take(np.split(w, 4), _GATES, axis=0)) for w in own])

    states, last = node(
        "LSTM",
        node("Gather", weights["embedding"], node("Transpose", "ids")),
        stacked("kernel"),
        stacked("recurrent"),
        np.pad(stacked("bias"), [(0, 0), (0, 4 * model.units)]),
        "lengths",
        outputs=2,
        hidden_size=model.units,
        direction="bidirectional" if model.bidirectional else "forward",
    )
    if model.pooling == "last":
        pooled = node("Transpose", last, perm=[1, 0, 2])
    else:
        states = node("Transpose", states, perm=[2, 0, 1, 3])  # [batch, time, direction, unit]
        times = node("Range", 0, node("Gather", node("Shape", "ids"), 1), 1)
        lengths = node("Unsqueeze", node("Cast", "lengths", to=TensorProto.INT64), [1])
        is_real = node("Unsqueeze", node("Less", times, lengths), [2])
        masked = node("Where", node("Unsqueeze", is_real, [3]), states, np.float32(-2))
        pooled = node("ReduceMax", masked, axes=[1], keepdims=0)
    if model.pooling == "mean_max":
        sums = node("ReduceSum", states, [1], keepdims=0)  # states over padding are zeros
        counts = node("Unsqueeze", node("Cast", lengths, to=TensorProto.FLOAT), [2])
        pooled = node("Concat", node("Div", sums, counts), pooled, axis=2)
    logits = node("Gemm", node("Flatten", pooled), weights["output_kernel"], weights["output_bias"])
    if model.pooling == "attention":
        joined = node("Reshape", states, [0, 0, -1])
        keys, votes = (node("MatMul", joined, weights[f"{k}_kernel"]) for k in ("key", "vote"))
        shares = node("Softmax", node("Where", is_real, keys, np.float32(-1e30)), axis=1)
        logits = node("Add", logits, node("ReduceSum", node("Mul", shares, votes), [1], keepdims=0))
    node.nodes.append(helper.make_node("Identity", [logits], ["logits"]))
    described = helper.make_tensor_value_info
    inputs = [
        described("ids", TensorProto.INT32, ["batch", "time"]),
        described("lengths", TensorProto.INT32, ["batch"]),
    ]
    output = described("logits", TensorProto.FLOAT, ["batch", len(weights["output_bias"])])
    return helper.make_model(
        helper.make_graph(node.nodes, "textclf", inputs, [output], node.constants),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="textclf",
    ).SerializeToString()
