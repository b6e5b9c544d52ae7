"""The cores and memory that this process may use, and what it does use."""

import ctypes
import os
import re
import resource
from contextlib import suppress
from pathlib import Path

_MEGABYTE = 1024**2
# Options of glibc's `mallopt`, as malloc.h numbers them.
_M_TRIM_THRESHOLD = -1  # free memory that may lie at the top of the heap before it is given back
_M_TOP_PAD = -2  # extra memory to ask for whenever the heap grows
_M_MMAP_THRESHOLD = -3  # the size from which a block gets a mapping of its own


def usable_cores() -> int:
    """Count the cores left by the affinity mask and by a container's CPU quota."""
    from joblib.externals.loky import cpu_count

    return cpu_count()


def usable_memory(cgroups: Path = Path("/sys/fs/cgroup")) -> int:
    """Return the machine's memory in bytes, or a container's limit if that is lower."""
    limit_files = [cgroups / group / "memory.max" for group in _enclosing_cgroups()]
    limit_files.append(cgroups / "memory/memory.limit_in_bytes")  # cgroups version 1
    contents = [_read_or_empty(path).strip() for path in limit_files]
    limits = [int(text) for text in contents if text.isdecimal()]  # "max" means no limit
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([physical, *limits])


def _enclosing_cgroups() -> list[Path]:
    """Return this process's control group and those above it, relative to their root."""
    membership = _read_or_empty(Path("/proc/self/cgroup"))
    group = Path(membership.rpartition("0::/")[2].strip())
    return [group, *group.parents]


def has_bfloat16() -> bool:
    """Tell whether the CPU multiplies bfloat16 matrices in hardware."""
    flags = _read_or_empty(Path("/proc/cpuinfo")).split()
    return "avx512_bf16" in flags or "amx_bf16" in flags


def peak_memory_mb() -> int:
    """Return the most memory that this process has held, in megabytes."""
    # Linux's rusage counts the parent's peak too, so it serves only on macOS, which counts bytes.
    if kilobytes := re.search(r"VmHWM:\s*(\d+)", _read_or_empty(Path("/proc/self/status"))):
        return int(kilobytes[1]) // 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // _MEGABYTE


def keep_memory() -> None:
    """Have glibc reuse a training step's buffers, instead of freeing and faulting in each."""
    with suppress(AttributeError):  # another C library
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_TRIM_THRESHOLD, 1024 * _MEGABYTE)
        mallopt(_M_TOP_PAD, 64 * _MEGABYTE)
        mallopt(_M_MMAP_THRESHOLD, 32 * _MEGABYTE)


def release_memory() -> None:
    """Hand freed memory back to the system, which glibc otherwise keeps for each thread."""
    with suppress(AttributeError):  # another C library
        ctypes.CDLL(None).malloc_trim(0)


def _read_or_empty(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
