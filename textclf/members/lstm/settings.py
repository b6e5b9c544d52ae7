"""The network's settings, and which kernel they come to, as far as is known without TensorFlow."""

import shutil
import subprocess
from dataclasses import dataclass

from textclf import native
from textclf.members.base import Hardware, key
from textclf.members.epochs import EpochTrainer
from textclf.members.lstm.weights import Architecture
from textclf.system.cluster import Workers

KERAS_KERNELS = ("keras", "unrolled")
# int16 rows are scaled to a fixed length, so each value of a wider one keeps fewer bits.
_MOST_INT16_WIDTH = 2048


@dataclass(frozen=True)
class KernelSettings(Hardware):
    """What decides the code that computes the network."""

    kernel: str = key("model.kernel")
    precision: str = key("train.precision")
    embedding_size: int = key("model.embedding_size")
    units: int = key("model.units")


@dataclass(frozen=True)
class NetworkSettings(EpochTrainer, KernelSettings, Architecture):
    """All that training the network depends on."""

    recipe: str = key("model.name")
    max_tokens: int | None = key("model.max_tokens")
    in_memory: bool = key("train.in_memory")
    adapts: bool = key("train.adapt")

    def needs_tensorflow(self, workers: Workers | None) -> bool:
        """Tell whether anything but the native kernel and batches from memory will be used."""
        return bool(
            workers or self.profile_steps or not (self.in_memory and is_likely_native(self))
        )


def has_card() -> bool:
    """Tell whether NVIDIA's driver lists a GPU."""
    program = shutil.which("nvidia-smi")
    if not program:
        return False
    return subprocess.run([program, "-L"], capture_output=True, check=False).returncode == 0


def is_likely_native(settings: KernelSettings) -> bool:
    """Tell whether training will use the native kernel, unless a GPU turns out to be unusable."""
    if settings.kernel in KERAS_KERNELS or settings.device == "gpu" or native.obstacle():
        return False
    return settings.kernel == "native" or settings.device == "cpu" or not has_card()


def native_precision(settings: KernelSettings) -> str:
    """Resolve `train.precision`. int16 is the fastest wherever a CPU has instructions for it."""
    from textclf.native.target import HAS_AVX2

    if settings.precision != "auto":
        return settings.precision
    is_narrow = max(settings.units, settings.embedding_size) <= _MOST_INT16_WIDTH
    return "int16" if HAS_AVX2 and is_narrow else "float32"
