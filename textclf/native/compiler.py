"""Decorators that turn Python functions into machine code.

Compiled code allocates nothing, counts no references and holds no lock of Python's. It does not
check indices either, so its callers must; with NUMBA_BOUNDSCHECK=1 it does, for tests.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.types.containers import BaseTuple
from numba.core.types.misc import unliteral
from numba.extending import intrinsic

from textclf.native import FAILED, WRONG_TYPES
from textclf.native.linking import deferring_machine_code, object_code
from textclf.native.llvm import I32, I64

F = TypeVar("F", bound=Callable[..., Any])
# Multiplies and adds may fuse, but nothing is reordered, and a NaN stays a NaN.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}, "_nrt": False}
_WITHOUT_WRAPPERS = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_BYTE = ir.IntType(8)
_POINTER = _BYTE.as_pointer()
# The fields of NumPy's PyArrayObject and PyArray_Descr, which its ABI fixes, after Python's header.
_HEADER = ir.ArrayType(_BYTE, object.__basicsize__)
_ARRAY = ir.LiteralStructType([_HEADER, _POINTER, I32, *[_POINTER] * 4, I32])
_DATA, _DIMENSIONS, _SHAPE, _DTYPE, _FLAGS = 1, 2, 3, 6, 7
_DESCRIPTION = ir.LiteralStructType([_HEADER, _POINTER, *[_BYTE] * 4, I32, I64, I64])
_KIND, _ITEM_BYTES = 2, 8
_C_CONTIGUOUS = 1


def kernel(function: F) -> F:
    """Compile a function that other compiled functions call, or a `Program` names."""
    return _internal(function, forceinline=False)


def exact_kernel(function: F) -> F:
    """Like `kernel`, but with Python's own arithmetic, which is the same on every CPU."""
    return cast(F, numba.njit(**_OPTIONS | {"fastmath": False}, **_WITHOUT_WRAPPERS)(function))


def inlined(function: F) -> F:
    """Like `kernel`, for a small function that is copied into its callers."""
    return _internal(function, forceinline=True)


def _internal(function: F, forceinline: bool) -> F:
    dispatcher = numba.njit(**_OPTIONS, **_WITHOUT_WRAPPERS, forceinline=forceinline)(function)
    if dispatcher is function:  # Numba is switched off.
        return function
    template = dispatcher.get_call_template
    # Numba would otherwise compile the function anew for each constant that it is called with.
    dispatcher.get_call_template = lambda args, kws: template(list(map(unliteral, args)), kws)
    return cast(F, dispatcher)


def machine_code(function: Any, arguments: tuple[Any, ...]) -> bytes:
    """Compile a kernel for arguments like these. Return a symbol, a line feed and an object file.

    The symbol is an entry point that takes the arguments as one Python tuple.
    """
    with deferring_machine_code():
        whole = _compile_entry_point(function, _type_of(arguments))
    symbol = whole.fndesc.llvm_func_name
    return f"{symbol}\n".encode() + object_code(whole.library, symbol)


def _compile_entry_point(function: Any, kinds: Any) -> Any:
    function.compile(tuple(kinds))
    compiled = function.overloads[tuple(kinds)]

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        context.add_linking_libs([compiled.library])
        reader, python = _Reader(context, builder), context.get_python_api(builder)
        given = reader.read(builder.inttoptr(values[0], _POINTER), kinds)
        result = cgutils.alloca_once_value(builder, I64(WRONG_TYPES))
        with builder.if_then(reader.is_fitting):
            thread = python.save_thread()
            status, returned = context.call_internal_no_propagate(
                builder, compiled.fndesc, compiled.signature, cgutils.unpack_tuple(builder, given)
            )
            python.restore_thread(thread)
            kind = compiled.signature.return_type
            count = (
                I64(0) if kind == types.none else context.cast(builder, returned, kind, types.int64)
            )
            builder.store(builder.select(status.is_error, I64(FAILED), count), result)
        return builder.load(result)

    call = intrinsic(lambda _, address: (types.int64(types.int64), generate))
    entry = numba.njit(**_OPTIONS, **_WITHOUT_WRAPPERS)(lambda address: call(address))
    entry.compile((types.int64,))
    [whole] = entry.overloads.values()
    return whole


def _type_of(value: Any) -> Any:
    if isinstance(value, tuple):
        return BaseTuple.from_types([*map(_type_of, value)], type(value))
    if isinstance(value, np.ndarray):
        return types.Array(numba.from_dtype(value.dtype), value.ndim, "C")
    return types.float64 if isinstance(value, float | np.floating) else types.int64


class _Reader:
    """Emits the code that turns Python's objects into Numba's values, and checks the arrays."""

    def __init__(self, context: Any, builder: Any) -> None:
        self._context, self._builder = context, builder
        self._python = context.get_python_api(builder)
        self._fits = cgutils.true_bit

    @property
    def is_fitting(self) -> Any:
        """Whether all that has been read had the expected types."""
        return self._builder.and_(
            self._fits, cgutils.is_null(self._builder, self._python.err_occurred())
        )

    def read(self, value: Any, kind: Any) -> Any:
        if isinstance(kind, BaseTuple):
            items = (self._python.tuple_getitem(value, number) for number in range(len(kind)))
            return self._context.make_tuple(self._builder, kind, [*map(self.read, items, kind)])
        if isinstance(kind, types.Array):
            return self._array(value, kind)
        if kind == types.float64:
            return self._python.float_as_double(value)
        return self._python.long_as_longlong(value)

    def _array(self, value: Any, kind: Any) -> Any:
        builder, dtype = self._builder, np.dtype(str(kind.dtype))
        description = self._field(value, _ARRAY, _DTYPE)
        for found, expected in [
            (self._field(value, _ARRAY, _DIMENSIONS), kind.ndim),
            (builder.and_(self._field(value, _ARRAY, _FLAGS), I32(_C_CONTIGUOUS)), _C_CONTIGUOUS),
            (self._field(description, _DESCRIPTION, _KIND), ord(dtype.kind)),
            (self._field(description, _DESCRIPTION, _ITEM_BYTES), dtype.itemsize),
        ]:
            self._fits = builder.and_(
                self._fits, builder.icmp_signed("==", found, found.type(expected))
            )
        sizes = builder.bitcast(self._field(value, _ARRAY, _SHAPE), I64.as_pointer())
        shape = [builder.load(builder.gep(sizes, [I64(axis)])) for axis in range(kind.ndim)]
        strides = [I64(dtype.itemsize)]
        for size in reversed(shape[1:]):
            strides.insert(0, builder.mul(strides[0], size))
        array = self._context.make_array(kind)(self._context, builder)
        data = builder.bitcast(self._field(value, _ARRAY, _DATA), array.data.type)
        self._context.populate_array(
            array, data=data, shape=shape, strides=strides, itemsize=dtype.itemsize, meminfo=None
        )
        return array._getvalue()

    def _field(self, value: Any, struct: Any, number: int) -> Any:
        fields = self._builder.bitcast(value, struct.as_pointer())
        return self._builder.load(self._builder.gep(fields, [I32(0), I32(number)]))
