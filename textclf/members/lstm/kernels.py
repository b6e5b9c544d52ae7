"""What can be known, without importing TensorFlow, of the kernel that will run the network."""

import os
import shutil
import subprocess
from importlib.util import find_spec

from textclf.config import Config

KERAS_KERNELS = ("keras", "unrolled")
# int16 rows are scaled to a fixed length, so each value of a wider one keeps fewer bits.
_MOST_INT16_WIDTH = 2048


def has_card() -> bool:
    """Tell whether NVIDIA's driver lists a GPU."""
    program = shutil.which("nvidia-smi")
    if not program:
        return False
    return subprocess.run([program, "-L"], capture_output=True, check=False).returncode == 0


def native_obstacle() -> str | None:
    """Say why the native kernel cannot run here, if it cannot."""
    if not find_spec("numba"):
        return "Numba is not installed"
    if os.environ.get("NUMBA_DISABLE_JIT", "0") != "0":
        return "NUMBA_DISABLE_JIT is set"
    return None


def is_likely_native(config: Config) -> bool:
    """Tell whether training will use the native kernel, unless a GPU turns out to be unusable."""
    if config.model.kernel in KERAS_KERNELS or config.device == "gpu" or native_obstacle():
        return False
    return config.model.kernel == "native" or config.device == "cpu" or not has_card()


def native_precision(config: Config) -> str:
    """Resolve `train.precision`. int16 is the fastest wherever a CPU has instructions for it."""
    from textclf.native.target import HAS_AVX2

    if config.train.precision != "auto":
        return config.train.precision
    is_narrow = max(config.model.units, config.model.embedding_size) <= _MOST_INT16_WIDTH
    return "int16" if HAS_AVX2 and is_narrow else "float32"
