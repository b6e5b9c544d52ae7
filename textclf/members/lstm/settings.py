"""The network's settings, and which device and kernel they come to."""

from dataclasses import dataclass

from textclf import native
from textclf.errors import ConfigError
from textclf.members.base import Hardware, key
from textclf.members.epochs import EpochTrainer
from textclf.members.lstm.weights import Architecture
from textclf.system import cards
from textclf.system.cluster import Workers

KERAS_KERNELS = ("keras", "unrolled")
# int16 rows are scaled to a fixed length, so each value of a wider one keeps fewer bits.
_MOST_INT16_WIDTH = 2048
_WITHOUT_CARD = (
    "It needs NVIDIA's driver, and the CUDA libraries that come with textclf's gpu extra: "
    "pip install 'tensorflow[and-cuda]'. Check CUDA_VISIBLE_DEVICES too."
)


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
        is_enough = self.in_memory and not (workers or self.profile_steps)
        return not is_enough or cpu_kernel(self) != "native" or uses_card(self)


def cpu_kernel(settings: KernelSettings) -> str:
    """Return the kernel that runs without a card."""
    if settings.kernel in KERAS_KERNELS:
        return settings.kernel
    return "keras" if native.obstacle() else "native"


def gpu_kernel(settings: KernelSettings) -> str:
    """Return the kernel that runs on a card."""
    return settings.kernel if settings.kernel in KERAS_KERNELS else "cudnn"


def card_trial(settings: KernelSettings) -> cards.Trial:
    """Return the trial of a card's kernel against the CPU's, on the cores that may be used."""
    kernel = "keras" if settings.kernel in KERAS_KERNELS else "auto"
    tried = KernelSettings(threads=settings.cores, kernel=kernel)
    return cards.Trial(
        "TensorFlow", "textclf.members.lstm.tensorflow.trial", (tried,), _WITHOUT_CARD
    )


def uses_card(settings: KernelSettings) -> bool:
    """Tell whether the network runs on a GPU, which must first pass its trial."""
    if settings.kernel == "native" and settings.device == "gpu":
        raise ConfigError("model.kernel=native runs on the CPU. Leave out it or device=gpu.")
    return settings.kernel != "native" and cards.uses_card(card_trial(settings), settings.device)


def native_precision(settings: KernelSettings) -> str:
    """Resolve `train.precision`. int16 is the fastest wherever a CPU has instructions for it."""
    from textclf.native.target import HAS_AVX2

    if settings.precision != "auto":
        return settings.precision
    is_narrow = max(settings.units, settings.embedding_size) <= _MOST_INT16_WIDTH
    return "int16" if HAS_AVX2 and is_narrow else "float32"
