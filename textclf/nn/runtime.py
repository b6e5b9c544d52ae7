"""Choose the device, the kernel and the threads."""

import os
import shutil
import subprocess
from contextlib import suppress
from dataclasses import dataclass

import tensorflow as tf

from textclf import console
from textclf.config import Config
from textclf.errors import ConfigError
from textclf.machine import has_bfloat16, keep_memory, owns_process, usable_cores
from textclf.nn import muffled

_LEAST_ROWS_PER_SLICE = 16


@dataclass(frozen=True)
class Runtime:
    device: str = "/CPU:0"
    kernel: str = "portable"
    cores: int = 1  # slices of a batch that may run side by side
    precision: str = "float32"  # in training; scores are always computed in float32

    def slices(self, batch_size: int) -> int:
        return max(1, min(self.cores, batch_size // _LEAST_ROWS_PER_SLICE))


def start(config: Config) -> Runtime:
    """Resolve the settings for this machine."""
    device, kernel, precision = config.device, config.model.kernel, config.train.precision
    with muffled():
        gpus = tf.config.list_physical_devices("GPU")
    if device != "cpu" and not gpus:
        _report_no_gpu(device)
    on_gpu = bool(gpus) and device != "cpu"
    if kernel == "auto":
        kernel = "cudnn" if on_gpu else "portable"
    if kernel == "cudnn" and not on_gpu:
        console.say("No GPU in use, so no cuDNN: the portable kernel runs the same network.")
        kernel = "portable"
    cores = config.threads or usable_cores()
    sliced = kernel == "portable" and not on_gpu
    if precision == "auto" or kernel != "portable":
        quick = sliced and has_bfloat16() and os.environ["TF_ENABLE_ONEDNN_OPTS"] == "1"
        precision = "bfloat16" if quick else "float32"
    if owns_process():
        keep_memory()
        with suppress(RuntimeError):  # TensorFlow has started already
            tf.config.set_visible_devices(gpus if on_gpu else [], "GPU")
            for gpu in gpus if on_gpu else ():
                tf.config.experimental.set_memory_growth(gpu, True)
            # A core that keeps its own slice beats all cores sharing every small op.
            if "TF_NUM_INTRAOP_THREADS" not in os.environ:
                tf.config.threading.set_intra_op_parallelism_threads(1 if sliced else cores)
            if "TF_NUM_INTEROP_THREADS" not in os.environ:
                tf.config.threading.set_inter_op_parallelism_threads(cores)
    return Runtime("/GPU:0" if on_gpu else "/CPU:0", kernel, cores if sliced else 1, precision)


def _report_no_gpu(device: str) -> None:
    smi = shutil.which("nvidia-smi")
    if smi and not subprocess.run([smi, "-L"], capture_output=True, check=False).returncode:
        message = (
            "An NVIDIA card is present, but TensorFlow cannot use it. Install its CUDA libraries "
            "with: pip install 'tensorflow[and-cuda]' (textclf's gpu extra), and check "
            "CUDA_VISIBLE_DEVICES."
        )
        if device == "auto":
            console.warn(message)
    else:
        message = "TensorFlow finds no GPU, and there is no NVIDIA driver."
    if device == "gpu":
        raise ConfigError(f"device=gpu: {message} To use the CPU, type device=cpu.")
