"""An encoder as an ONNX graph from one text's `ids`, int32[time], to its `vector`.

The transformer's own graph is the one that its makers publish, or else PyTorch exports it. Only the
pooling is added here. With one text at a time nothing is padded, and no text's rounding to int8
depends on another.
"""

from functools import partial
from pathlib import Path

import numpy as np

from textclf.errors import TextclfError
from textclf.members.encoder.transformer import Transformer
from textclf.members.onnx.graph import FLOAT, INT64, Foreign, Graph
from textclf.system import log
from textclf.system.child import ChildDied, call_in_child
from textclf.system.scratch import scratch_folder

_STATES = ("last_hidden_state", "token_embeddings")  # float32[1, time, width], by either name
_INPUTS = {"input_ids", "attention_mask", "token_type_ids", "position_ids"}


def frozen_graph(transformer: Transformer, int8: bool) -> bytes:
    """Return the contents of an .onnx file for the model as it was published."""
    if path := transformer.published_graph():
        body = Foreign.read(path, lambda name: transformer.model.file(f"{path.parent.name}/{name}"))
        if _gives_states(body):
            return build_graph(transformer, body, int8)
    transformer.check_exportable()
    log.info(f"Exporting {transformer.model.name} with PyTorch.")
    with scratch_folder() as folder:
        try:
            call_in_child(partial(_export, transformer.model.source, folder / "model.onnx"))
        except ChildDied as error:
            raise TextclfError(f"PyTorch's exporter ended with status {error}.") from None
        return build_graph(transformer, Foreign.read(folder / "model.onnx"), int8)


def _gives_states(body: Foreign) -> bool:
    """Tell an encoder's graph from that of a model with a head."""
    return body.inputs <= _INPUTS and not body.outputs.isdisjoint(_STATES)


def _export(name: str, path: Path) -> None:
    from textclf.members.encoder.pytorch.body import export, load

    transformer = Transformer.find(name)
    export(transformer, load(transformer), path)


def build_graph(transformer: Transformer, body: Foreign, int8: bool) -> bytes:
    """Put the pooling and the further layers on a transformer's graph."""
    graph = Graph()
    add, row = graph.add, np.array([1, -1])
    times = add("Range", 0, length := add("Gather", add("Shape", "ids"), 0), 1)
    zeros = add("Reshape", add("Mul", times, 0), row)
    inputs = {
        "input_ids": add("Reshape", add("Cast", "ids", to=INT64), row),
        "attention_mask": add("Add", zeros, 1),
        "token_type_ids": zeros,
        "position_ids": add("Reshape", times, row),
    }
    body = body.rounded() if int8 else body
    if not body.fits_one_file:
        advice = "" if int8 else ", unless you type encoder.int8=true"
        raise transformer.model.refusal(f"has over 2 GB of weights, which is too many{advice}")
    graph.include(body, inputs)

    pooled = add("Range", transformer.first_pooled, length, 1)
    states = add("Gather", next(name for name in _STATES if name in body.outputs), pooled, axis=1)
    parts = (
        add("Reshape", _pool(graph, mode, states, pooled), row) for mode in transformer.poolings
    )
    vector = add("Concat", *parts, axis=1)
    for layer in transformer.layers:
        if layer:
            vector = add("Add", add("MatMul", vector, layer.kernel), layer.bias)
            vector = add(layer.activation.capitalize(), vector)
        else:
            vector = add("LpNormalization", vector)
    vector = add("Reshape", vector, [-1])
    return graph.serialize({"ids": ["time"]}, vector, "vector", [transformer.vector_width])


def _pool(graph: Graph, mode: str, states: str, times: str) -> str:
    """Sum float32[1, tokens, width] up, with operations that are the same in every opset."""
    add = graph.add
    if mode in ("cls", "lasttoken"):
        return add("Gather", states, 0 if mode == "cls" else -1, axis=1)
    if mode == "max":
        return add("GlobalMaxPool", add("Transpose", states, perm=[0, 2, 1]))
    ones = add("Cast", add("Add", add("Mul", times, 0), 1), to=FLOAT)
    weights = add("Cast", add("Add", times, 1), to=FLOAT) if mode == "weightedmean" else ones
    total = add("MatMul", weights, ones)
    total = add("Sqrt", total) if mode == "mean_sqrt_len_tokens" else total
    return add("Div", add("MatMul", weights, states), total)
