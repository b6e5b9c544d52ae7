"""Write an ONNX graph one operation at a time."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from textclf.errors import needs
from textclf.system.compact import Compact

with needs("onnx"):
    from onnx import TensorProto, helper, numpy_helper

FLOAT, INT64 = TensorProto.FLOAT, TensorProto.INT64
MOST_WEIGHT_BYTES = 2**31 - 2**20  # A protocol buffer's limit, less room for the nodes.
_OPSET, _IR_VERSION = 17, 8

Shape = Sequence[str | int]


class Graph:
    """Collects the nodes and constants of a graph. A tensor is known by its name."""

    def __init__(self) -> None:
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def add(self, op: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> Any:
        """Add a node, and return its output's name or names. Inputs are names or constants."""
        input_names = [
            value if isinstance(value, str) else self._add_constant(value) for value in inputs
        ]
        output_names = [f"{op}_{len(self._nodes)}_{number}" for number in range(outputs)]
        self._nodes.append(helper.make_node(op, input_names, output_names, **attributes))
        return output_names if outputs > 1 else output_names[0]

    def look_up(self, table: np.ndarray | Compact, ids: str) -> str:
        """Add the nodes that fetch a table's rows as float32."""
        if not isinstance(table, Compact):
            return self.add("Gather", table, ids)
        steps = self.add("Cast", self.add("Gather", table.steps, ids), to=FLOAT)
        return self.add("Mul", steps, self.add("Gather", table.scales, ids))

    def serialize(self, inputs: Mapping[str, Shape], result: str, name: str, shape: Shape) -> bytes:
        """Declare the int32 inputs, give the float32 `result` its name, and encode the graph."""
        nodes = [*self._nodes, helper.make_node("Identity", [result], [name])]
        declared = [helper.make_tensor_value_info(n, TensorProto.INT32, inputs[n]) for n in inputs]
        output = helper.make_tensor_value_info(name, FLOAT, shape)
        return helper.make_model(
            helper.make_graph(nodes, "textclf", declared, [output], self._constants),
            opset_imports=[helper.make_opsetid("", _OPSET)],
            ir_version=_IR_VERSION,
            producer_name="textclf",
        ).SerializeToString()

    def _add_constant(self, value: Any) -> str:
        name = f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name
