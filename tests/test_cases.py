"""Users' files that were once read wrongly, run through the real commands."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import shared

THREE = r"RESULT \['billing', 'login', 'shipping'\]"
RIGHT = {
    1: r"(?s)Read 45 rows: 45 documents.*micro F1",
    2: r"data.text_column +Survey answer",
    3: r"RESULT 45 documents {'billing': \d+, 'login': \d+, 'shipping': \d+}",
    4: r"Error: .*data.label_separator=none",
    5: r"'billing': 12, 'login': 18, .*'shipping': 15",
    6: r"Error: Several rows have the id",
    7: r"RESULT \['hit', 'hit', 'miss'",
    8: r"RESULT \['small', 'small', 'small', 'large'\]",
    9: r"RESULT \['season', 'rest', 'rest'\]",
    **dict.fromkeys([10, 11], r"RESULT \['season', 'rest'\]"),
    **dict.fromkeys([12, 14, 15], THREE),
    13: r"RESULT \['10', '20', '30'\]",
    16: r"'angry=Yes': 8.*'urgent=Yes': 20",
    **dict.fromkeys([17, 18, 20], THREE + r" \[\['billing'\]\]"),
    19: r"RESULT \['billing', 'garden', .*\nRESULT",
    21: r"RESULT 20 documents {'billing': \d+, 'login': \d+, 'shipping': \d+}",
    22: r"RESULT 45 documents {'0': \d+, '1': \d+, '2': \d+}",
    23: r"no slower member to learn from",
}


@pytest.mark.slow
@pytest.mark.parametrize("number", sorted(RIGHT))
def test_a_case_gives_its_right_result(number):
    [case] = shared("cases").glob(f"{number:02}_*")
    shutil.copytree(case, ".", dirs_exist_ok=True)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "run.sh"], env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert re.search(RIGHT[number], done.stderr + done.stdout), done.stderr
