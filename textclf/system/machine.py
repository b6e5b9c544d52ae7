"""What this process may use of the machine."""

import ctypes
import math
import os
import re
import resource
from contextlib import suppress
from pathlib import Path


def usable_cores(cgroups: Path = Path("/sys/fs/cgroup")) -> int:
    """Count the cores left by the affinity mask and by a container's CPU quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = [cores or 1]
    quotas = [_read(cgroups / group / "cpu.max") for group in _own_groups()]
    quotas.append(" ".join(_read(cgroups / f"cpu/cpu.cfs_{n}_us") for n in ("quota", "period")))
    for text in quotas:
        with suppress(ValueError):  # "max", or no such file
            quota, period = map(int, text.split())
            if quota > 0:
                limits.append(math.ceil(quota / period))
    return min(limits)


def usable_memory(cgroups: Path = Path("/sys/fs/cgroup")) -> int:
    """Return the machine's bytes, or a container's limit if that is lower."""
    files = [cgroups / group / "memory.max" for group in _own_groups()]
    limits = [_read(path).strip() for path in (*files, cgroups / "memory/memory.limit_in_bytes")]
    whole = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([whole, *(int(limit) for limit in limits if limit.isdecimal())])


def _own_groups() -> list[Path]:
    own = Path(_read(Path("/proc/self/cgroup")).rpartition("0::/")[2].strip())
    return [own, *own.parents]


def has_bfloat16() -> bool:
    """Tell whether the CPU multiplies bfloat16 matrices in hardware."""
    return not {"avx512_bf16", "amx_bf16"}.isdisjoint(_read(Path("/proc/cpuinfo")).split())


def peak_memory_mb() -> int:
    """Return the most memory that this process has held. Linux's rusage counts the parent too."""
    if match := re.search(r"VmHWM:\s*(\d+)", _read(Path("/proc/self/status"))):
        return int(match[1]) // 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024**2


def keep_memory() -> None:
    """Have glibc reuse a step's buffers. It would give each back, and fault it in again."""
    with suppress(AttributeError):
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3
        for option, megabytes in ((trim_threshold, 1024), (top_pad, 64), (mmap_threshold, 32)):
            ctypes.CDLL(None).mallopt(option, megabytes << 20)


def release_memory() -> None:
    """Hand freed memory back to the system, which glibc otherwise keeps for each thread."""
    with suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)


def _read(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
