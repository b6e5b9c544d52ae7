"""Choose the device, the kernel and the threads."""

import os
import shutil
import subprocess
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path

import tensorflow as tf

from textclf.config import Config
from textclf.errors import ConfigError
from textclf.members.lstm.tensorflow import muffled
from textclf.system import console, process
from textclf.system.machine import has_bfloat16, keep_memory, usable_cores

_LEAST_ROWS_PER_SLICE = 16
_UNUSABLE_CARD = (
    "An NVIDIA card is present, but TensorFlow cannot use it. Install its CUDA libraries with: "
    "pip install 'tensorflow[and-cuda]' (textclf's gpu extra), and check CUDA_VISIBLE_DEVICES."
)


@dataclass(frozen=True)
class Runtime:
    """Where and how the network runs on this machine."""

    device: str = "/CPU:0"
    kernel: str = "portable"
    cores: int = 1  # slices of a batch that may run side by side
    precision: str = "float32"  # in training; scores are always computed in float32

    def slices(self, batch_size: int) -> int:
        """Return how many slices a batch of this size is worth cutting into."""
        return max(1, min(self.cores, batch_size // _LEAST_ROWS_PER_SLICE))


def start(config: Config) -> Runtime:
    """Configure TensorFlow, and say where the result falls short of what was asked for."""
    runtime = configure(config)
    if config.device == "auto" and "CPU" in runtime.device and _has_card():
        console.warn(_UNUSABLE_CARD)
    if config.model.kernel == "cudnn" and runtime.kernel != "cudnn":
        console.say("No GPU in use, so no cuDNN: the portable kernel runs the same network.")
    return runtime


def configure(config: Config) -> Runtime:
    """Resolve the settings for this machine. In a command, apply them to the process."""
    kernel, precision = config.model.kernel, config.train.precision
    with muffled():
        gpus = tf.config.list_physical_devices("GPU") if config.device != "cpu" else []
    if config.device == "gpu" and not gpus:
        fault = (
            _UNUSABLE_CARD
            if _has_card()
            else "TensorFlow finds no GPU, and there is no NVIDIA driver."
        )
        raise ConfigError(f"device=gpu: {fault} To use the CPU, type device=cpu.")
    if kernel in ("auto", "cudnn"):
        kernel = "cudnn" if gpus else "portable"
    cores = config.threads or usable_cores()
    sliced = kernel == "portable" and not gpus
    if precision == "auto" or kernel != "portable":
        quick = sliced and has_bfloat16() and os.environ["TF_ENABLE_ONEDNN_OPTS"] == "1"
        precision = "bfloat16" if quick else "float32"
    if process.is_ours():
        keep_memory()
        with muffled(), suppress(RuntimeError):  # TensorFlow has started already
            tf.config.set_visible_devices(gpus, "GPU")
            for gpu in gpus:
                tf.config.experimental.set_memory_growth(gpu, True)
            # A core that keeps its own slice beats all cores sharing every small op.
            if "TF_NUM_INTRAOP_THREADS" not in os.environ:
                tf.config.threading.set_intra_op_parallelism_threads(1 if sliced else cores)
            if "TF_NUM_INTEROP_THREADS" not in os.environ:
                tf.config.threading.set_inter_op_parallelism_threads(cores)
    return Runtime("/GPU:0" if gpus else "/CPU:0", kernel, cores if sliced else 1, precision)


def profile(folder: Path) -> AbstractContextManager[None]:
    """Record every op that runs inside the block, for TensorBoard's Profile tab."""
    console.say("Recording a profile. To see it in TensorBoard: pip install xprof")
    return tf.profiler.experimental.Profile(str(folder))


def _has_card() -> bool:
    smi = shutil.which("nvidia-smi")
    return bool(
        smi and not subprocess.run([smi, "-L"], capture_output=True, check=False).returncode
    )
