"""A vector of LANES float32 values, for compiled code.

Vectors take + - * / and comparisons, with each other and with numbers. They are read from and
written to matrices of float32, int16 or bfloat16 (held as uint16), and converted on the way.
They are also read from int8, which holds the sign and bits 20 to 26 of a tiny float32.
Each function here takes an `Emitter` first, which compiled code leaves out.
"""

import operator
from typing import Any

from llvmlite import ir
from numba.core import types
from numba.extending import lower_builtin, models, register_model, type_callable

from textclf.native.llvm import F32, FLOATS, HALVES, I32, I64, WORDS, Emitter, primitive, words
from textclf.native.target import LANES

Vector = Any  # for annotations
# Adding this to a small float rounds it to an integer, which then stands in the lowest bits.
ROUNDER = 1.5 * 2**23
_MANTISSA_BITS, _EXPONENT_BIAS = 23, 127
_HALF_BITS = 16
_BYTES, _BYTE_SHIFT, _BYTE_BITS = ir.VectorType(ir.IntType(8), LANES), 20, 0x87F00000
# MurmurHash3's finaliser, and a step that spreads consecutive counters.
_HASH_ROUNDS, _LAST_SHIFT, _GOLDEN = ((16, 0x85EBCA6B), (13, 0xC2B2AE35)), 16, 0x9E3779B9


class _LanesType(types.Type):
    def __init__(self, name: str, lane: Any) -> None:
        super().__init__(name)
        self.lane = lane


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _LanesType) -> None:
        super().__init__(manager, kind, ir.VectorType(kind.lane, LANES))


_VECTOR, _MASK = _LanesType("Vector", F32), _LanesType("Mask", ir.IntType(1))


def _define_operator(function: Any, returns: _LanesType, instruction: Any) -> None:
    @type_callable(function)
    def choose_type(_: Any) -> Any:
        return lambda left, right: returns if _VECTOR in (left, right) else None

    @lower_builtin(function, _LanesType, _LanesType)
    @lower_builtin(function, _LanesType, types.Number)
    @lower_builtin(function, types.Number, _LanesType)
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        emitter = Emitter(context, builder, signature.args, arguments)
        return instruction(builder, *map(emitter.as_vector, arguments))


for _name, _opcode in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _function in (getattr(operator, _name), getattr(operator, f"i{_name}")):
        _define_operator(
            _function, _VECTOR, lambda b, x, y, op=_opcode: getattr(b, op)(x, y, flags=["contract"])
        )
for _function, _sign in {operator.lt: "<", operator.gt: ">", operator.eq: "=="}.items():
    _define_operator(_function, _MASK, lambda b, x, y, sign=_sign: b.fcmp_ordered(sign, x, y))


@primitive(_VECTOR)
def splat(out: Emitter, number: Any) -> Any:
    """Return a vector with the number in every lane."""
    return out.as_vector(number)


@primitive(_VECTOR)
def where(out: Emitter, mask: Any, if_true: Any, if_false: Any) -> Any:
    """Choose lane by lane. A comparison with NaN is false."""
    return out.builder.select(mask, out.as_vector(if_true), out.as_vector(if_false))


@primitive(_VECTOR)
def absolute(out: Emitter, vector: Any) -> Any:
    """Return each lane's magnitude."""
    return out.call(f"llvm.fabs.v{LANES}f32", FLOATS, vector)


@primitive(_VECTOR)
def sqrt(out: Emitter, vector: Any) -> Any:
    """Return each lane's square root."""
    return out.call(f"llvm.sqrt.v{LANES}f32", FLOATS, vector)


@primitive(types.float32)
def total(out: Emitter, vector: Any) -> Any:
    """Add up the lanes, half onto half."""
    distance = LANES // 2
    while distance:
        partners = WORDS([lane ^ distance for lane in range(LANES)])
        vector = out.builder.fadd(vector, out.builder.shuffle_vector(vector, vector, partners))
        distance //= 2
    return out.builder.extract_element(vector, I32(0))


@primitive(_VECTOR)
def power_of_two(out: Emitter, rounded: Any) -> Any:
    """Return 2 ** n, given n + ROUNDER for a whole n from -126 to 127."""
    exponent = out.builder.add(out.builder.bitcast(rounded, WORDS), words(_EXPONENT_BIAS))
    return out.builder.bitcast(out.builder.shl(exponent, words(_MANTISSA_BITS)), FLOATS)


@primitive(_VECTOR)
def exponent_of(out: Emitter, vector: Any) -> Any:
    """Return the whole n for which a positive lane lies from 2 ** n to below 2 ** (n + 1)."""
    biased = out.builder.lshr(out.builder.bitcast(vector, WORDS), words(_MANTISSA_BITS))
    return out.builder.sitofp(out.builder.sub(biased, words(_EXPONENT_BIAS)), FLOATS)


@primitive(_VECTOR)
def uniform(out: Emitter, key: Any, counter: Any) -> Any:
    """Return numbers from 0 to below 1 that depend only on the key and on counter + lane."""
    builder = out.builder
    counters = builder.add(out.splat(builder.trunc(counter, I32)), WORDS(list(range(LANES))))
    bits = builder.add(builder.mul(counters, words(_GOLDEN)), out.splat(builder.trunc(key, I32)))
    for shift, multiplier in _HASH_ROUNDS:
        bits = builder.mul(builder.xor(bits, builder.lshr(bits, words(shift))), words(multiplier))
    bits = builder.xor(bits, builder.lshr(bits, words(_LAST_SHIFT)))
    mantissas = builder.sitofp(builder.lshr(bits, words(32 - _MANTISSA_BITS)), FLOATS)
    return builder.fmul(mantissas, FLOATS([2.0**-_MANTISSA_BITS] * LANES))


@primitive(_VECTOR)
def load(out: Emitter, matrix: Any, row: Any, column: Any) -> Any:
    """Read matrix[row, column : column + LANES]."""
    stored, builder = _load_stored(out, matrix, row, column), out.builder
    if out.dtype(matrix) == types.float32:
        return stored
    if out.dtype(matrix) == types.int8:
        shifted = builder.shl(builder.sext(stored, WORDS), words(_BYTE_SHIFT))
        return builder.bitcast(builder.and_(shifted, words(_BYTE_BITS)), FLOATS)
    if out.dtype(matrix) == types.int16:
        return builder.sitofp(builder.sext(stored, WORDS), FLOATS)
    return builder.bitcast(builder.shl(builder.zext(stored, WORDS), words(_HALF_BITS)), FLOATS)


@primitive(types.void)
def store(out: Emitter, matrix: Any, row: Any, column: Any, vector: Any) -> None:
    """Write matrix[row, column : column + LANES], rounded to the nearest that it can hold."""
    stored = _as_stored(out, matrix, out.as_vector(vector))
    out.store(out.address(matrix, row, column, span=LANES), stored)


@primitive(types.void)
def store_pair(out: Emitter, matrix: Any, row: Any, column: Any, upper: Any, lower: Any) -> None:
    """Write an even row and the next one of a paired matrix, which `tile` describes."""
    upper, lower = (_as_stored(out, matrix, vector) for vector in (upper, lower))
    _store_paired(out, matrix, row, column, upper, lower)


@primitive(types.void)
def copy_pair(
    out: Emitter, matrix: Any, row: Any, column: Any, source: Any, from_row: Any, from_column: Any
) -> None:
    """Do what `store_pair` does with two rows of a plain matrix of the same type."""
    upper = _load_stored(out, source, from_row, from_column)
    lower = _load_stored(out, source, out.builder.add(from_row, I64(1)), from_column)
    _store_paired(out, matrix, row, column, upper, lower)


@primitive(types.boolean)
def is_integer(out: Emitter, matrix: Any) -> Any:
    """Tell, while compiling, whether a matrix holds int16, whose values need a scale."""
    return ir.IntType(1)(out.dtype(matrix) == types.int16)


def _load_stored(out: Emitter, matrix: Any, row: Any, column: Any) -> Any:
    kind = {types.float32: FLOATS, types.int8: _BYTES}.get(out.dtype(matrix), HALVES)
    return out.load(out.address(matrix, row, column, span=LANES), kind)


def _as_stored(out: Emitter, matrix: Any, vector: Any) -> Any:
    builder = out.builder
    if out.dtype(matrix) == types.float32:
        return vector
    if out.dtype(matrix) == types.int16:
        rounded = builder.fadd(vector, FLOATS([ROUNDER] * LANES), flags=["contract"])
        return builder.trunc(builder.bitcast(rounded, WORDS), HALVES)
    rounded = builder.add(builder.bitcast(vector, WORDS), words(1 << (_HALF_BITS - 1)))
    return builder.trunc(builder.lshr(rounded, words(_HALF_BITS)), HALVES)


def _store_paired(out: Emitter, matrix: Any, row: Any, column: Any, upper: Any, lower: Any) -> None:
    builder = out.builder
    first = out.address(matrix, row, column, span=LANES)
    second = out.address(matrix, builder.add(row, I64(1)), column, span=LANES)
    if out.dtype(matrix) == types.float32:
        out.store(first, upper)
        out.store(second, lower)
    else:
        high = builder.shl(builder.zext(lower, WORDS), words(_HALF_BITS))
        out.store(builder.gep(first, [column]), builder.or_(builder.zext(upper, WORDS), high))
