"""Threads that stay in compiled code and share a job's tasks, phase by phase.

A thread takes the next free task of a phase until there is none, and then waits for the phase's
last task to end. It never waits for another thread to arrive, so a late one costs nothing.
Each task writes memory of its own, so the result does not depend on the number of threads.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types

from textclf.native.compiler import inlined
from textclf.native.llvm import I32, I64, Emitter, primitive
from textclf.native.target import IS_X86
from textclf.native.threads import DONE, TAKEN, TOTAL

NO_TASK = -1
_SPINS_BEFORE_YIELDING = 200
_FLUSH_DENORMALS = 0x8040  # bits of x86's MXCSR register, for results and for inputs


@primitive(types.int64)
def _add_atomically(out: Emitter, board: Any, phase: Any, column: Any, amount: Any) -> Any:
    return out.builder.atomic_rmw("add", out.address(board, phase, column), amount, "acq_rel")


@primitive(types.int64)
def _read_atomically(out: Emitter, board: Any, phase: Any, column: Any) -> Any:
    return out.builder.load_atomic(out.address(board, phase, column), "acquire", 8)


@primitive(types.void)
def _pause(out: Emitter) -> None:
    if IS_X86:
        out.call("llvm.x86.sse2.pause", ir.VoidType())


@primitive(types.void)
def _yield_core(out: Emitter) -> None:
    out.call("sched_yield", I32)


@inlined
def first_task(board: np.ndarray, phase: int) -> int:
    """Take a free task of a phase and return its number, or NO_TASK."""
    task = _add_atomically(board, phase, TAKEN, 1)
    return task if task < board[phase, TOTAL] else NO_TASK


@inlined
def next_task(board: np.ndarray, phase: int) -> int:
    """Report this thread's task as finished, and take another as `first_task` does."""
    _add_atomically(board, phase, DONE, 1)
    return first_task(board, phase)


@inlined
def wait_for_phase(board: np.ndarray, phase: int) -> None:
    """Wait until every task of a phase is finished, and its results can be read."""
    spins = 0
    while _read_atomically(board, phase, DONE) < board[phase, TOTAL]:
        spins += 1
        if spins < _SPINS_BEFORE_YIELDING:
            _pause()
        else:
            _yield_core()


@primitive(types.int64)
def flush_denormals(out: Emitter) -> Any:
    """Treat denormal numbers as zero in this thread, and return the flags to restore afterwards.

    Gradients fade over time steps, and x86 is very slow with the tiny numbers that are left.
    """
    if not IS_X86:
        return I64(0)
    cell = cgutils.alloca_once(out.builder, I32)
    out.call("llvm.x86.sse.stmxcsr", ir.VoidType(), cell)
    flags = out.builder.load(cell)
    _set_flags(out, out.builder.or_(flags, I32(_FLUSH_DENORMALS)))
    return out.builder.zext(flags, I64)


@primitive(types.void)
def restore_flags(out: Emitter, flags: Any) -> None:
    """Undo `flush_denormals`."""
    if IS_X86:
        _set_flags(out, out.builder.trunc(flags, I32))


def _set_flags(out: Emitter, flags: Any) -> None:
    out.call("llvm.x86.sse.ldmxcsr", ir.VoidType(), cgutils.alloca_once_value(out.builder, flags))
