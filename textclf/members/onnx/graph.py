"""Write an ONNX graph one operation at a time."""

import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple, Self

import numpy as np

from textclf.errors import needs
from textclf.members.onnx.session import runtime
from textclf.system.compact import Compact
from textclf.system.scratch import scratch_folder
from textclf.system.storage import damaged, read_range

with needs("onnx"):
    from google.protobuf.message import DecodeError
    from onnx import TensorProto, helper, load, numpy_helper, save

FLOAT, INT64 = TensorProto.FLOAT, TensorProto.INT64
MOST_WEIGHT_BYTES = 2**31 - 2**20  # A protocol buffer's limit, less room for the nodes.
_OPSET, _IR_VERSION = 17, 8

Shape = Sequence[str | int]


class Foreign(NamedTuple):
    """A graph that another program has written."""

    model: Any

    @classmethod
    def read(cls, path: Path, beside: Callable[[str], Path] | None = None) -> Self:
        """Read an .onnx file. A large one keeps its weights in further files.

        beside: returns such a file by its bare name; by default from the same folder
        """
        try:
            with path.open("rb") as file:
                model = load(file, "protobuf", load_external_data=False)
        except DecodeError as error:
            raise damaged(path, error) from error
        for tensor in (own for own in model.graph.initializer if own.external_data):
            place = {entry.key: entry.value for entry in tensor.external_data}
            weights = (beside or path.with_name)(PurePosixPath(place["location"]).name)
            start = int(place.get("offset", 0))
            end = start + int(place["length"]) if "length" in place else weights.stat().st_size
            tensor.raw_data = read_range(weights, start, end)
            tensor.ClearField("external_data")
            tensor.ClearField("data_location")
        return cls(model)

    @property
    def inputs(self) -> set[str]:
        """The names of its inputs."""
        return {own.name for own in self.model.graph.input}

    @property
    def outputs(self) -> set[str]:
        """The names of its outputs."""
        return {own.name for own in self.model.graph.output}

    @property
    def fits_one_file(self) -> bool:
        """Whether its weights are few enough for that."""
        return sum(own.ByteSize() for own in self.model.graph.initializer) <= MOST_WEIGHT_BYTES

    def rounded(self) -> Self:
        """Return it with weights in int8. This one must not be used afterwards.

        They get seven bits, since a CPU without VNNI adds pairs of products in 16 bits.
        """
        runtime()
        from onnxruntime.quantization import quantize_dynamic

        def is_wanted(record: logging.LogRecord) -> bool:  # It advises through the root logger.
            return "onnxruntime" not in record.pathname

        with scratch_folder() as folder, ExitStack() as stack:
            root, silence = logging.getLogger(), logging.NullHandler()
            root.addFilter(is_wanted)
            root.addHandler(silence)  # or `logging` would set up a handler of its own
            stack.callback(root.removeFilter, is_wanted)
            stack.callback(root.removeHandler, silence)
            whole, rounded = folder / "whole.onnx", folder / "rounded.onnx"
            self.model.graph.ClearField("value_info")  # stale once a matrix is transposed
            save(self.model, whole, "protobuf", save_as_external_data=not self.fits_one_file)
            quantize_dynamic(whole, rounded, ["MatMul", "Gather"], True, reduce_range=True)
            return self.read(rounded)


class Graph:
    """Collects the nodes and constants of a graph. A tensor is known by its name."""

    def __init__(self) -> None:
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._versions = {
            "opset_imports": [helper.make_opsetid("", _OPSET)],
            "ir_version": _IR_VERSION,
        }

    def include(self, other: Foreign, inputs: Mapping[str, str]) -> None:
        """Add another graph, fed with these tensors. Its outputs keep their names."""
        model = other.model
        self._nodes += [
            helper.make_node("Identity", [inputs[n]], [n]) for n in sorted(other.inputs)
        ]
        for node in model.graph.node:  # PyTorch notes stack traces there, with the user's paths.
            del node.metadata_props[:]
        self._nodes += model.graph.node
        self._constants += model.graph.initializer
        self._versions = {
            "opset_imports": model.opset_import,
            "ir_version": model.ir_version,
            "functions": model.functions,
        }

    def add(self, op: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> Any:
        """Add a node, and return its output's name or names. Inputs are names or constants."""
        input_names = [
            value if isinstance(value, str) else self._add_constant(value) for value in inputs
        ]
        output_names = [f"textclf/{op}_{len(self._nodes)}_{number}" for number in range(outputs)]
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
            producer_name="textclf",
            **self._versions,
        ).SerializeToString()

    def _add_constant(self, value: Any) -> str:
        name = f"textclf/constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name
