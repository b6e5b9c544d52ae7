import os
import subprocess
import sys

import pytest

from textclf.system.machine import usable_cores, usable_memory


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


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/job/step/task", {"job/memory.max": "5000", "job/step/cpu.max": "50000 100000"}),
        (
            "5:cpu,cpuacct:/job/step\n4:memory:/job/step/task\n1:name=systemd:/other",
            {
                "memory/job/memory.limit_in_bytes": "5000",
                "memory/job/step/task/memory.limit_in_bytes": "9223372036854771712",
                "cpu/job/cpu.cfs_quota_us": "100000",
                "cpu/job/cpu.cfs_period_us": "100000",
                "cpu/job/step/cpu.cfs_quota_us": "-1",
                "cpu/job/step/cpu.cfs_period_us": "100000",
            },
        ),
    ],
)
def test_the_limits_of_enclosing_groups_count(membership, files, tmp_path, monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    for name, content in (files | {"cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content + "\n")
    places = tmp_path, tmp_path / "cgroup"
    assert (usable_memory(*places), usable_cores(*places)) == (5000, 1)
