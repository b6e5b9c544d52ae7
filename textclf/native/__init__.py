"""What compiled code is written with. Only this package imports Numba.

Numba's wheels carry LLVM, so code is compiled on the user's machine with no compiler installed.

    vectors     a type for one SIMD register, and its arithmetic
    octets      several bytes of a text at once
    functions   exp, sigmoid, tanh and dropout masks on that type
    tile        the matrix product's inner loop, for each instruction set
    products    whole matrix products in float32, bfloat16 or int16
    prefetching a queue of memory that products fetch while they work
    tasks       threads that share a job's tasks
    compiler    the decorators that compile, and `cache`, which keeps the result

Python's side is `program`, `threads`, `arrays` and `target`, which do not import Numba.
"""

import os
from functools import cache
from importlib.util import find_spec

WRONG_TYPES, FAILED = -1, -2  # what an entry point returns in place of a result


def obstacle() -> str | None:
    """Say why compiled code cannot run here, if it cannot."""
    if not _has_numba():
        return "Numba is not installed"
    if os.environ.get("NUMBA_DISABLE_JIT", "0") != "0":
        return "NUMBA_DISABLE_JIT is set"
    return None


@cache
def _has_numba() -> bool:
    return find_spec("numba") is not None
