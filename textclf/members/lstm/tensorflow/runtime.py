"""Choose the device, the kernel and the threads."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import tensorflow as tf

from textclf import native
from textclf.members.lstm.settings import (
    KernelSettings,
    cpu_kernel,
    gpu_kernel,
    native_precision,
    uses_card,
)
from textclf.members.lstm.tensorflow import muffled
from textclf.system import log, process
from textclf.system.folders import files_in, transfer, workspace
from textclf.system.machine import keep_memory

_NEW_PROFILE = ".profile.partial"
# Whole numbers that shape the work stay here. Read back from a GPU, each would make the host wait.
HOST = "/CPU:0"
# Names a stretch of work in a profile.
traced: Callable[[str], AbstractContextManager[object]] = tf.profiler.experimental.Trace


@dataclass(frozen=True)
class Runtime:
    """Where and how the network runs on this machine."""

    device: str = HOST
    kernel: str = "keras"  # or native, cudnn or unrolled
    cores: int = 1
    precision: str = "float32"  # in training; scores are always computed in float32


def start(settings: KernelSettings) -> Runtime:
    """Configure TensorFlow, and say where the result falls short of what was asked for."""
    runtime, asked = configure(settings), settings.kernel
    if runtime.kernel == "keras" and asked != "keras":
        log.warn(f"{native.obstacle()}, so Keras' own LSTM runs, which is much slower.")
    elif asked == "cudnn" and runtime.kernel != "cudnn":
        log.info("No GPU in use, so no cuDNN: the native kernel runs the same network.")
    if settings.precision not in ("auto", runtime.precision):
        log.info(f"{runtime.kernel} uses float32. train.precision is for the native kernel alone.")
    return runtime


def configure(settings: KernelSettings) -> Runtime:
    """Resolve the settings for this machine. In a command, apply them to the process."""
    gpus = cards() if uses_card(settings) else []
    kernel = gpu_kernel(settings) if gpus else cpu_kernel(settings)
    cores = settings.cores
    if process.is_dedicated():
        _configure_process(gpus, cores, only_reads_input=kernel == "native")
    precision = native_precision(settings) if kernel == "native" else "float32"
    return Runtime("/GPU:0" if gpus else HOST, kernel, cores, precision)


@contextmanager
def profile(folder: Path) -> Iterator[None]:
    """Record every op that runs inside the block, for TensorBoard's Profile tab."""
    log.info("Recording a profile. To see it in TensorBoard: pip install xprof")
    with workspace(folder / _NEW_PROFILE) as local:
        with tf.profiler.experimental.Profile(str(local)):
            yield
        transfer(files_in(local), local, folder)


def cards() -> list[tf.config.PhysicalDevice]:
    """Return the GPUs that TensorFlow sees."""
    with muffled():
        return tf.config.list_physical_devices("GPU")


def _configure_process(
    gpus: list[tf.config.PhysicalDevice], cores: int, only_reads_input: bool
) -> None:
    if not only_reads_input:
        keep_memory()
    with muffled(), suppress(RuntimeError):  # TensorFlow has started already
        tf.config.set_visible_devices(gpus, "GPU")
        if "TF_NUM_INTRAOP_THREADS" not in os.environ:
            tf.config.threading.set_intra_op_parallelism_threads(1 if only_reads_input else cores)
        if "TF_NUM_INTEROP_THREADS" not in os.environ:
            tf.config.threading.set_inter_op_parallelism_threads(cores)
