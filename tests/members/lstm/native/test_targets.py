"""Each instruction set's code gives what this CPU's does, which test_trainer holds to Keras."""

import os
import pickle
import platform
import subprocess
import sys

import numpy as np
import pytest

from tests.helpers import ROOT
from tests.members.lstm.native.cases import TOLERANCES, assert_close, results
from textclf.native.target import FEATURES

pytestmark = pytest.mark.targets


@pytest.mark.parametrize(
    ("name", "needs", "settings"),
    [
        ("generic code", None, {"NUMBA_CPU_NAME": "generic", "NUMBA_BOUNDSCHECK": "1"}),
        ("generic code", None, {"NUMBA_ENABLE_AVX": "0"}),  # as on some virtual machines
        ("AVX2", "avx2", {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma"}),
        (
            "AVX-512",  # without VNNI or bfloat16
            "avx512bw",
            {"NUMBA_CPU_NAME": "skylake-avx512", "NUMBA_CPU_FEATURES": "+avx512bw,+avx2,+fma"},
        ),
    ],
)
def test_the_same_results_and_no_index_out_of_bounds(name, needs, settings):
    if needs and needs not in FEATURES:
        pytest.skip(f"this {platform.machine()} CPU has no {name}")
    program = [sys.executable, "-m", "tests.members.lstm.native.cases"]
    printed = subprocess.check_output(program, env=os.environ | settings, cwd=ROOT)
    instruction_set, computed = pickle.loads(printed)
    assert instruction_set == name
    for precision, tolerance in TOLERANCES.items():
        for found, expected in zip(computed[precision], results(precision), strict=True):
            np.testing.assert_allclose(found[0], expected[0], atol=1e-5)
            assert_close(found[1], expected[1], tolerance)
            np.testing.assert_allclose(found[2], expected[2], atol=20 * tolerance)
