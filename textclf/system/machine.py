"""The cores and memory that this process may use, and what it does use."""

import ctypes
import math
import os
import re
import resource
import sys
from contextlib import suppress
from pathlib import Path

_MEGABYTE = 1024**2
_CGROUPS, _MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
# Of each, the first is version 2's and the rest are version 1's.
_LIMIT_FILES = ("memory.max", "memory.limit_in_bytes")
_QUOTA_FILES = ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
# Options of glibc's `mallopt`, as malloc.h numbers them.
_M_TRIM_THRESHOLD = -1  # free memory that may lie at the top of the heap before it is given back
_M_TOP_PAD = -2  # extra memory to ask for whenever the heap grows
_M_MMAP_THRESHOLD = -3  # the size from which a block gets a mapping of its own


def usable_cores(cgroups: Path = _CGROUPS, membership: Path = _MEMBERSHIP) -> int:
    """Count the cores left by the affinity mask and by the CPU quota of any enclosing group."""
    quotas = [
        " ".join(_read_or_empty(group / name) for name in _QUOTA_FILES).split()
        for group in _enclosing_cgroups("cpu", cgroups, membership)
    ]
    # "max" or -1 means no quota.
    limits = [math.ceil(int(q[0]) / int(q[1])) for q in quotas if len(q) == 2 and q[0].isdecimal()]
    allowed = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return min([allowed, *limits])


def usable_memory(cgroups: Path = _CGROUPS, membership: Path = _MEMBERSHIP) -> int:
    """Return the machine's memory in bytes, or any enclosing group's limit if that is lower."""
    groups = _enclosing_cgroups("memory", cgroups, membership)
    contents = [_read_or_empty(group / name).strip() for group in groups for name in _LIMIT_FILES]
    limits = [int(text) for text in contents if text.isdecimal()]  # "max" means no limit
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([physical, *limits])


def _enclosing_cgroups(controller: str, cgroups: Path, membership: Path) -> list[Path]:
    """Return the folders of this process's control groups and of all above them.

    Version 2 has one tree, whose line names no controller. Version 1 has a tree for each.
    """
    own = {cgroups: Path(), cgroups / controller: Path()}
    for line in _read_or_empty(membership).splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own[cgroups / controller if controllers else cgroups] = Path(group.lstrip("/"))
    return [tree / folder for tree, group in own.items() for folder in (group, *group.parents)]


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
