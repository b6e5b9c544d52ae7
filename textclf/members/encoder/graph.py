"""A transformer as an ONNX graph from one text's `ids`, int32[time], to its `vector`.

With one text at a time nothing is padded, and no text's rounding to int8 depends on another.
"""

from collections.abc import Mapping

import numpy as np

from textclf.members.encoder.transformer import TOKEN_VECTORS, LayerNames, Transformer
from textclf.members.onnx.graph import FLOAT, MOST_WEIGHT_BYTES, Graph
from textclf.system.compact import Compact

# Seven bits, since a CPU without VNNI adds pairs of products in 16 bits, which 8 would overflow.
_MOST_WEIGHT_STEPS = 63
_TOKEN_TYPES = "embeddings.token_type_embeddings.weight"
_DISTANCE_BIAS = "encoder.relative_attention_bias.weight"  # MPNet's
_EXACT_DISTANCES, _DISTANCE_BUCKETS, _FARTHEST = 8, 16, 128  # in each direction


def build_graph(transformer: Transformer, weights: Mapping[str, np.ndarray], int8: bool) -> bytes:
    """Return the contents of an .onnx file, with the given weights in place of the model's own."""
    if sum(value.size for value in weights.values()) * (1 if int8 else 4) > MOST_WEIGHT_BYTES:
        raise transformer.model.refusal("is over ONNX's limit of 2 GB")
    try:
        return _Builder(transformer, weights, int8).build()
    except KeyError as error:
        raise transformer.model.refusal(f"lacks the weights {error}") from None


class _Builder:
    """Adds a transformer's parts to a graph. States are float32[time, width]."""

    def __init__(
        self, transformer: Transformer, weights: Mapping[str, np.ndarray], int8: bool
    ) -> None:
        self._transformer, self._weights, self._int8 = transformer, weights, int8
        self._graph = Graph()
        self._add = self._graph.add

    def build(self) -> bytes:
        add, transformer = self._add, self._transformer
        times = add("Range", 0, add("Gather", add("Shape", "ids"), 0), 1)
        states = self._embed(times)
        bias = self._distance_bias(times) if _DISTANCE_BIAS in self._weights else None
        for number in range(transformer.layers):
            states = self._layer(states, f"{transformer.family.layers}.{number}.", bias)
        if transformer.pools_first_token:
            vector = add("Gather", states, 0)
        else:
            vector = add("ReduceMean", states, axes=[0], keepdims=0)
        return self._graph.serialize({"ids": ["time"]}, vector, "vector", [transformer.width])

    def _embed(self, times: str) -> str:
        table = self._weights[TOKEN_VECTORS]
        tokens = self._graph.look_up(Compact.of(table) if self._int8 else table, "ids")
        positions = self._weights["embeddings.position_embeddings.weight"]
        positions = positions[self._transformer.family.first_position :]
        if _TOKEN_TYPES in self._weights:  # Every token is of the first type.
            positions = positions + self._weights[_TOKEN_TYPES][0]
        return self._norm(tokens, self._add("Gather", positions, times), "embeddings.LayerNorm")

    def _layer(self, states: str, prefix: str, bias: str | None) -> str:
        add, heads = self._add, self._transformer.heads
        names = LayerNames(*(prefix + name for name in self._transformer.family.names))
        joined = self._dense(states, names.query, names.key, names.value)
        by_head = add("Transpose", add("Reshape", joined, [0, 3 * heads, -1]), perm=[1, 0, 2])
        query, key, value = add("Split", by_head, outputs=3)
        likeness = add("MatMul", query, add("Transpose", key, perm=[0, 2, 1]))
        likeness = add("Mul", likeness, np.float32((self._transformer.width / heads) ** -0.5))
        attention = add("Softmax", add("Add", likeness, bias) if bias else likeness)
        mixed = add("Transpose", add("MatMul", attention, value), perm=[1, 0, 2])
        attended = self._dense(add("Reshape", mixed, [0, -1]), names.attention_output)
        states = self._norm(attended, states, names.attention_norm)
        wide = self._gelu(self._dense(states, names.widening))
        return self._norm(self._dense(wide, names.narrowing), states, names.output_norm)

    def _dense(self, inputs: str, *layers: str) -> str:
        """Apply some dense layers to the same inputs, with their outputs side by side."""
        add = self._add
        kernel = np.concatenate([self._weights[f"{layer}.weight"] for layer in layers])
        bias = np.concatenate([self._weights[f"{layer}.bias"] for layer in layers])
        if not self._int8:
            return add("Add", add("MatMul", inputs, kernel.T), bias)
        steps, scales = Compact.of(kernel, _MOST_WEIGHT_STEPS)
        rounded, scale, zero = add("DynamicQuantizeLinear", inputs, outputs=3)
        sums = add("MatMulInteger", rounded, steps.T, zero, np.zeros(len(steps), np.int8))
        product = add("Mul", add("Cast", sums, to=FLOAT), add("Mul", scale, scales.ravel()))
        return add("Add", product, bias)

    def _gelu(self, inputs: str) -> str:
        add = self._add
        gate = add("Add", add("Erf", add("Div", inputs, np.float32(np.sqrt(2)))), np.float32(1))
        return add("Mul", add("Mul", inputs, gate), np.float32(0.5))

    def _norm(self, change: str, states: str, layer: str) -> str:
        """Add a change to the states, and normalise the sum."""
        parts = self._weights[f"{layer}.weight"], self._weights[f"{layer}.bias"]
        summed = self._add("Add", change, states)
        return self._add("LayerNormalization", summed, *parts, epsilon=self._transformer.epsilon)

    def _distance_bias(self, times: str) -> str:
        """Return float32[heads, time, time]: what two tokens' distance adds to their attention."""
        add, most = self._add, self._transformer.most_tokens
        offsets = np.arange(-most, most)  # of the key from the query
        distances = abs(offsets)
        far = np.log(np.maximum(distances / _EXACT_DISTANCES, 1), dtype=np.float32)
        far *= (_DISTANCE_BUCKETS - _EXACT_DISTANCES) / np.log(_FARTHEST / _EXACT_DISTANCES)
        buckets = np.minimum(distances, _EXACT_DISTANCES) + far.astype(int)
        buckets = buckets.clip(max=_DISTANCE_BUCKETS - 1) + _DISTANCE_BUCKETS * (offsets > 0)
        places = add("Sub", add("Add", times, most), add("Unsqueeze", times, [1]))
        return add("Gather", self._weights[_DISTANCE_BIAS][buckets].T, places, axis=1)
