"""The CPU that code is compiled for, and the sizes that follow from it.

That is this machine's, unless Numba's own NUMBA_CPU_NAME or NUMBA_CPU_FEATURES names another.
"""

import os

from llvmlite import binding

_AVX512_CPUS = ("x86-64-v4", "skylake-avx512", "cascadelake", "icelake-server", "znver4", "znver5")
_AVX2_CPUS = ("x86-64-v3", "haswell", "broadwell", "skylake", "znver1", "znver2", "znver3")
# Numba turns AVX off on these, as virtual machines may be called, and aborts on code that uses it.
_CPUS_WITHOUT_AVX = ("nocona", "corei7-avx", "core-avx-i", "sandybridge", "ivybridge")


def _features() -> frozenset[str]:
    listed = os.environ.get("NUMBA_CPU_FEATURES")
    if listed is not None:
        return frozenset(name[1:] for name in listed.split(",") if name.startswith("+"))
    host = frozenset(name for name, has in binding.get_host_cpu_features().items() if has)
    name = os.environ.get("NUMBA_CPU_NAME")
    is_trusted = (name or binding.get_host_cpu_name()) not in _CPUS_WITHOUT_AVX
    if not int(os.environ.get("NUMBA_ENABLE_AVX", is_trusted)):
        host = frozenset(own for own in host if not own.startswith("avx"))
    if name is None or name in _AVX512_CPUS:
        return host
    return host & {"avx2", "fma"} if name in _AVX2_CPUS else frozenset()


FEATURES = _features()
CPU_NAME = os.environ.get("NUMBA_CPU_NAME") or binding.get_host_cpu_name()
IS_X86 = binding.get_process_triple().startswith("x86_64")
HAS_AVX512 = "avx512bw" in FEATURES
HAS_AVX2 = {"avx2", "fma"} <= FEATURES
INSTRUCTION_SET = "AVX-512" if HAS_AVX512 else "AVX2" if HAS_AVX2 else "generic code"

LANES = 16 if HAS_AVX512 else 8  # float32 values in a vector. LLVM splits one that is too wide.
# A tile of a matrix product keeps its sums in half of the registers: 16 of 32, or 8 of 16.
TILE_ROWS = 8 if HAS_AVX512 else 4
TILE_COLUMNS = 2 * LANES
# Every width is padded to a multiple of this on every CPU, so no loop has a remainder.
WIDTH_MULTIPLE = 32
