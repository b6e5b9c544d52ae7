"""Several bytes of a uint8 array at once, for compiled code. The first is a number's lowest."""

from typing import Any

from llvmlite import ir
from numba.core import types

from textclf.native.llvm import I64, Emitter, primitive

_BYTES = ir.VectorType(ir.IntType(8), 64)


@primitive(types.uint64)
def load_eight(out: Emitter, array: Any, at: Any) -> Any:
    """Read array[at : at + 8]."""
    return out.load(out.address(array, at, span=8), I64)


@primitive(types.void)
def store_eight(out: Emitter, array: Any, at: Any, value: Any) -> None:
    """Write array[at : at + 8]."""
    out.store(out.address(array, at, span=8), value)


@primitive(types.uint64)
def nonzero_bits(out: Emitter, array: Any, at: Any) -> Any:
    """Return a bit for each of array[at : at + 64], which is set unless the byte is 0."""
    values = out.load(out.address(array, at, span=64), _BYTES)
    return out.builder.bitcast(out.builder.icmp_unsigned("!=", values, _BYTES(None)), I64)


@primitive(types.int64)
def lowest_bit(out: Emitter, bits: Any) -> Any:
    """Return the place of the lowest bit that is set."""
    return out.builder.cttz(bits, ir.IntType(1)(0))
