import os
import subprocess
import sys

import pytest

from textclf.system.machine import usable_memory


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="this system has no affinity mask")
def test_the_affinity_mask_limits_the_cores():
    program = """
import os
from textclf.system.machine import usable_cores
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
print(usable_cores())
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "1\n"


@pytest.mark.parametrize("name", ["memory.max", "memory/memory.limit_in_bytes"])
def test_a_containers_limit_bounds_the_memory(name, tmp_path):
    (tmp_path / "memory").mkdir()
    (tmp_path / name).write_text("max\n")
    assert usable_memory(tmp_path) > 5000
    (tmp_path / name).write_text("5000\n")
    assert usable_memory(tmp_path) == 5000
