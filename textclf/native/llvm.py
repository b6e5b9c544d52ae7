"""Small helpers for writing LLVM's intermediate representation."""

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.types.containers import StarArgTuple
from numba.extending import intrinsic

from textclf.native.target import LANES

I16, I32, I64, F32 = ir.IntType(16), ir.IntType(32), ir.IntType(64), ir.FloatType()
FLOATS, WORDS, HALVES = (ir.VectorType(kind, LANES) for kind in (F32, I32, I16))
_PREFETCH_OPTIONS = 0, 2, 1  # for reading, into the second-level cache, and as data


class Emitter:
    """Writes instructions for one call of a primitive. It knows the Numba types of its values."""

    def __init__(self, context: Any, builder: Any, kinds: Sequence[Any], values: Sequence[Any]):
        self.builder = builder
        self._context = context
        self._kinds = {id(value): kind for kind, value in zip(kinds, values, strict=True)}

    def call(self, name: str, returns: Any, *arguments: Any) -> Any:
        """Call one of LLVM's intrinsics, or a function of the C library."""
        signature = ir.FunctionType(returns, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.builder.module, signature, name)
        return self.builder.call(function, arguments)

    def splat(self, scalar: Any) -> Any:
        """Return a vector with a scalar in every lane."""
        empty = ir.VectorType(scalar.type, LANES)(ir.Undefined)
        first = self.builder.insert_element(empty, scalar, I32(0))
        return self.builder.shuffle_vector(first, first, WORDS(None))

    def as_vector(self, value: Any) -> Any:
        """Return a vector as it is, and a number of any type in every lane."""
        if value.type == FLOATS:
            return value
        kind = self._kinds[id(value)]
        return self.splat(self._context.cast(self.builder, value, kind, types.float32))

    def dtype(self, array: Any) -> Any:
        """Return the Numba type of an array's elements."""
        return self._kinds[id(array)].dtype

    def row_length(self, matrix: Any) -> Any:
        """Return a matrix's number of columns."""
        return self.builder.extract_value(self._struct(matrix).shape, 1)

    def address(self, array: Any, *indices: Any, span: int = 1, checked: bool = True) -> Any:
        """Return a pointer to an element, from which `span` elements will be used."""
        kind, struct = self._kinds[id(array)], self._struct(array)
        if checked and self._context.enable_boundscheck:
            last = self.builder.add(indices[-1], I64(span - 1))
            shape = cgutils.unpack_tuple(self.builder, struct.shape)
            for index, size in [*zip(indices, shape, strict=True), (last, shape[-1])]:
                cgutils.do_boundscheck(self._context, self.builder, index, size)
        return cgutils.get_item_pointer(self._context, self.builder, kind, struct, list(indices))

    def load(self, pointer: Any, kind: Any) -> Any:
        """Read a value of any type, whatever the pointer's alignment."""
        return self.builder.load(self.builder.bitcast(pointer, kind.as_pointer()), align=1)

    def store(self, pointer: Any, value: Any) -> None:
        """Write a value of any type, whatever the pointer's alignment."""
        self.builder.store(value, self.builder.bitcast(pointer, value.type.as_pointer()), align=1)

    def prefetch(self, pointer: Any) -> None:
        """Start to fetch a cache line. The pointer need not be valid."""
        pointer = self.builder.bitcast(pointer, ir.IntType(8).as_pointer())
        self.call("llvm.prefetch.p0", ir.VoidType(), pointer, *map(I32, _PREFETCH_OPTIONS))

    def _struct(self, array: Any) -> Any:
        return self._context.make_array(self._kinds[id(array)])(self._context, self.builder, array)


def words(value: int) -> Any:
    """Return a constant with a 32-bit integer in every lane."""
    return WORDS([value] * LANES)


def primitive(returns: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make a function for compiled code out of one that takes an `Emitter` and LLVM's values.

    Integers arrive as int64.
    """

    def define(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            [kinds], [packed] = signature.args, arguments
            values, plain_kinds = cgutils.unpack_tuple(builder, packed), list(kinds)
            for number, kind in enumerate(kinds):
                if isinstance(kind, types.Integer):
                    values[number] = context.cast(builder, values[number], kind, types.int64)
                    plain_kinds[number] = types.int64
            result = emit(Emitter(context, builder, plain_kinds, values), *values)
            return context.get_dummy_value() if result is None else result

        def choose_types(_: Any, *kinds: Any) -> Any:
            return returns(StarArgTuple.from_types(kinds)), generate

        choose_types.__name__, choose_types.__doc__ = emit.__name__, emit.__doc__
        return intrinsic(choose_types)

    return define
