"""The inner loop of matrix products: TILE_ROWS by TILE_COLUMNS sums that stay in registers.

An instruction multiplies 32-bit words. A word holds one float32, or two 16-bit values that are
neighbours along the summed axis. So a 16-bit matrix that is summed down its rows is kept *paired*:
each even row and the next share their memory, with their elements alternating. A paired float32
matrix is a plain one. Precisions and instruction sets differ only in `_multiply_add`.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from textclf.native.llvm import F32, FLOATS, I16, I32, I64, WORDS, Emitter, primitive, words
from textclf.native.target import FEATURES, HAS_AVX2, HAS_AVX512, LANES, TILE_COLUMNS, TILE_ROWS

_VECTORS = TILE_COLUMNS // LANES
_UNROLL = 4  # words in one turn of the loop; every depth is a multiple of 8 values
_LINES_A_TURN = 2 if HAS_AVX512 else 1  # about what memory delivers meanwhile
_HALF_BITS = 16


class _BFloat(ir.Type):
    def _to_string(self) -> str:
        return "bfloat"


_BFLOAT = _BFloat()


@primitive(types.int64)
def multiply_tile(
    out: Emitter,
    result: Any,
    result_row: Any,
    column: Any,
    left: Any,
    left_row: Any,
    left_scales: Any,
    panels: Any,
    panel_scales: Any,
    depth: Any,
    queue: Any,
    fetched: Any,
) -> Any:
    """Write one tile of left[left_row:, :depth] @ weights[:, column:] to result[result_row:].

    left_scales: float32[rows of left], which like `panel_scales` counts only for int16
    panels: the weights, as paired [depth, TILE_COLUMNS] pieces one below the other
    panel_scales: float32[1, columns of the weights]
    queue, fetched: lines to prefetch, and how many have been. The new count is returned.
    """
    builder = out.builder
    first = builder.mul(builder.sdiv(column, I64(TILE_COLUMNS)), depth)
    last = builder.sub(depth, I64(1))
    rows = [builder.add(left_row, I64(i)) for i in range(TILE_ROWS)]
    out.address(left, rows[-1], last)  # Only a check of the bounds comes of these two.
    out.address(panels, builder.add(first, last), I64(0), span=TILE_COLUMNS)
    starts = [out.address(left, row, I64(0)) for row in rows]
    right = out.address(panels, first, I64(0))
    sums, fetched = _sum_products(out, left, starts, I64(1), right, depth, queue, fetched)
    for j in range(_VECTORS):
        place = builder.add(column, I64(j * LANES))
        column_scale = out.load(out.address(panel_scales, I64(0), place, span=LANES), FLOATS)
        for i, row in enumerate(rows):
            value = sums[i][j]
            if out.dtype(left) == types.int16:
                row_scale = out.splat(out.load(out.address(left_scales, row), F32))
                value = builder.fmul(builder.fmul(value, column_scale), row_scale)
            target_row = builder.add(result_row, I64(i))
            out.store(out.address(result, target_row, place, span=LANES), value)
    return fetched


@primitive(types.int64)
def add_outer_tile(
    out: Emitter,
    result: Any,
    row: Any,
    column: Any,
    left: Any,
    first: Any,
    left_scales: Any,
    block: Any,
    panel: Any,
    depth: Any,
    queue: Any,
    fetched: Any,
) -> Any:
    """Add one tile of left[first : first + depth, row:].T @ panel[:depth] to result[row:, column:].

    left, panel: paired
    left_scales: float32[blocks, columns of left], of which the row `block` counts, for int16
    queue, fetched: as for `multiply_tile`
    """
    builder, last = out.builder, out.builder.sub(depth, I64(1))
    out.address(left, builder.add(first, last), row, span=TILE_ROWS)  # checks of the bounds
    out.address(panel, last, I64(0), span=TILE_COLUMNS)
    row_start = builder.bitcast(out.address(left, first, I64(0)), I32.as_pointer())
    starts = [builder.gep(row_start, [builder.add(row, I64(i))]) for i in range(TILE_ROWS)]
    right = out.address(panel, I64(0), I64(0))
    stride = out.row_length(left)
    sums, fetched = _sum_products(out, left, starts, stride, right, depth, queue, fetched)
    for i in range(TILE_ROWS):
        result_row = builder.add(row, I64(i))
        for j, value in enumerate(sums[i]):
            if out.dtype(left) == types.int16:
                scale = out.splat(out.load(out.address(left_scales, block, result_row), F32))
                value = builder.fmul(value, scale, flags=["contract"])
            place = builder.add(column, I64(j * LANES))
            target = out.address(result, result_row, place, span=LANES)
            out.store(target, builder.fadd(out.load(target, FLOATS), value, flags=["contract"]))
    return fetched


def _sum_products(
    out: Emitter,
    left: Any,
    row_starts: list[Any],
    stride: Any,
    panel: Any,
    depth: Any,
    queue: Any,
    fetched: Any,
) -> tuple[list[list[Any]], Any]:
    """Emit the loop over the summed axis, and return rows of float32 vectors and `fetched`.

    row_starts: each row's first word of the left operand, whose next is `stride` words on
    """
    builder, dtype = out.builder, out.dtype(left)
    values_a_word = 1 if dtype == types.float32 else 2
    zero = WORDS(None) if dtype == types.int16 else FLOATS(None)
    cells = [
        [cgutils.alloca_once_value(builder, zero) for _ in range(_VECTORS)] for _ in row_starts
    ]
    row_starts = [builder.bitcast(start, I32.as_pointer()) for start in row_starts]
    panel = builder.bitcast(panel, WORDS.as_pointer())
    turns = builder.sdiv(depth, I64(values_a_word * _UNROLL))
    queued = out.load(out.address(queue, I64(0)), I64)
    with cgutils.for_range(builder, turns) as loop:
        for line in range(1, _LINES_A_TURN + 1):
            place = builder.add(builder.mul(loop.index, I64(_LINES_A_TURN)), I64(line))
            place = out.call("llvm.smin.i64", I64, builder.add(fetched, place), queued)
            out.prefetch(out.load(out.address(queue, place), I32.as_pointer()))
        for step in range(_UNROLL):
            word = builder.add(builder.mul(loop.index, I64(_UNROLL)), I64(step))
            panel_row = builder.gep(panel, [builder.mul(word, I64(_VECTORS))])
            rights = [out.load(builder.gep(panel_row, [I64(j)]), WORDS) for j in range(_VECTORS)]
            for start, row in zip(row_starts, cells, strict=True):
                lefts = out.splat(out.load(builder.gep(start, [builder.mul(word, stride)]), I32))
                for right, cell in zip(rights, row, strict=True):
                    builder.store(_multiply_add(out, dtype, lefts, right, builder.load(cell)), cell)
    sums = [[builder.load(cell) for cell in row] for row in cells]
    if dtype == types.int16:
        sums = [[builder.sitofp(value, FLOATS) for value in row] for row in sums]
    return sums, builder.add(fetched, builder.mul(turns, I64(_LINES_A_TURN)))


def _multiply_add(out: Emitter, dtype: Any, left: Any, right: Any, total: Any) -> Any:
    """Add the products of two vectors of words to a vector of sums."""
    if dtype == types.float32:
        return _add_float_products(out, left, right, total)
    if dtype == types.int16:
        return _add_int16_products(out, left, right, total)
    if HAS_AVX512 and "avx512bf16" in FEATURES:
        pairs = [out.builder.bitcast(x, ir.VectorType(_BFLOAT, 2 * LANES)) for x in (left, right)]
        return out.call("llvm.x86.avx512bf16.dpbf16ps.512", FLOATS, total, *pairs)
    lows = [out.builder.shl(x, words(_HALF_BITS)) for x in (left, right)]
    highs = [out.builder.and_(x, words(-1 << _HALF_BITS)) for x in (left, right)]
    return _add_float_products(out, highs[0], highs[1], _add_float_products(out, *lows, total))


def _add_float_products(out: Emitter, *operands: Any) -> Any:
    floats = [out.builder.bitcast(operand, FLOATS) for operand in operands]
    return out.call(f"llvm.fmuladd.v{LANES}f32", FLOATS, *floats)


def _add_int16_products(out: Emitter, left: Any, right: Any, total: Any) -> Any:
    builder = out.builder
    pairs = [builder.bitcast(x, ir.VectorType(I16, 2 * LANES)) for x in (left, right)]
    if HAS_AVX512 and "avx512vnni" in FEATURES:
        return out.call("llvm.x86.avx512.vpdpwssd.512", WORDS, total, left, right)
    if HAS_AVX512:
        return builder.add(total, out.call("llvm.x86.avx512.pmaddw.d.512", WORDS, *pairs))
    if HAS_AVX2:  # LLVM fuses the two where the CPU has VNNI.
        return builder.add(total, out.call("llvm.x86.avx2.pmadd.wd", WORDS, *pairs))
    shift = words(_HALF_BITS)
    lows = [builder.ashr(builder.shl(x, shift), shift) for x in (left, right)]
    highs = [builder.ashr(x, shift) for x in (left, right)]
    return builder.add(total, builder.add(builder.mul(*lows), builder.mul(*highs)))
