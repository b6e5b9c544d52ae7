"""Give the same work to the CPU and to each GPU, in a process that may crash or hang."""

import time
from collections.abc import Callable, Hashable
from importlib import import_module
from typing import NamedTuple

import numpy as np

from textclf.errors import MissingPackage
from textclf.system.child import ChildDied, call_in_child

_SECONDS = 180  # in which a first run also compiles the CPU's kernel
# Of the difference's length over the CPU's. A card may round float32 to TF32's ten bits.
_MOST_DIFFERENCE = 0.02
_TIMED_REPEATS = 3
_QUOTED_CHARACTERS = 300
_ZIPF_EXPONENT, _LABEL_SHARE = 1.1, 0.02


class Result(NamedTuple):
    """What one device made of the work."""

    arrays: dict[str, np.ndarray]  # scores and gradients, by their names
    seconds: float  # that training took


class Verdict(NamedTuple):
    """How the GPUs did, or the first of them that failed."""

    fault: str  # in sentences, and empty if all passed
    difference: float | None = None  # the largest, from the CPU's results
    speed: float | None = None  # the lowest, as a multiple of the CPU's


class Trial(NamedTuple):
    """Some work for one library.

    module: has `count_cards()`, and `work(card, *arguments)`, which gives the `Result` of the GPU
        with that number, or of the CPU for None
    """

    library: str
    module: str
    arguments: tuple[Hashable, ...]
    advice: str  # for when the library finds no GPU

    def hold(self) -> Verdict:
        """Return the verdict. This process touches no GPU."""
        try:
            return call_in_child(self._compare, _SECONDS)
        except ChildDied as status:
            return Verdict(f"{self.library} crashed on the GPU, with status {status}.")
        except TimeoutError:
            return Verdict(f"{self.library} hung on the GPU: no answer came in {_SECONDS} seconds.")

    def _compare(self) -> Verdict:
        device = "GPU"
        try:
            module = import_module(self.module)
            cards = [module.work(card, *self.arguments) for card in range(module.count_cards())]
            if not cards:
                return Verdict(f"{self.library} finds no GPU that it can use. {self.advice}")
            device = "CPU"
            cpu = module.work(None, *self.arguments)
        except MissingPackage as error:
            return Verdict(str(error))
        except Exception as error:  # A library may raise anything for a card that it cannot use.
            said = " ".join(str(error.__cause__ or error).split())[-_QUOTED_CHARACTERS:]
            return Verdict(f"{self.library} failed on the {device}, and said: {said.rstrip('.')}.")
        return _verdict(cpu, cards)


def random_documents(
    rng: np.random.Generator, rows: int, longest: int, vocabulary: int, labels: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Make up a batch's ids, lengths and targets. Its words are as unevenly common as real ones."""
    lengths = np.sort(rng.integers(longest * 3 // 4, longest + 1, rows)).astype(np.int32)
    ids = 1 + rng.zipf(_ZIPF_EXPONENT, (rows, lengths[-1])) % (vocabulary - 1)
    ids[np.arange(lengths[-1]) >= lengths[:, None]] = 0
    targets = rng.random((rows, labels)) < _LABEL_SHARE
    return ids.astype(np.int32), lengths, targets.astype(np.float32)


def least_seconds(work: Callable[[], object]) -> float:
    """Time some work, after a first go in which it is compiled. It must wait for the device."""
    work()
    times = []
    for _ in range(_TIMED_REPEATS):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def _verdict(cpu: Result, cards: list[Result]) -> Verdict:
    differences = [_difference(own, cpu) for own in cards]
    speeds = [cpu.seconds / own.seconds for own in cards]
    choosing = " Choose other cards with CUDA_VISIBLE_DEVICES." * (len(cards) > 1)
    for number, (difference, speed) in enumerate(zip(differences, speeds, strict=True)):
        card = f"GPU {number}" if len(cards) > 1 else "The GPU"
        if not difference <= _MOST_DIFFERENCE:  # which holds for NaN too
            fault = f"{card} gives wrong results, which differ from the CPU's by {difference:.0%}."
            return Verdict(fault + choosing, difference, speed)
        if speed <= 1:
            fault = f"{card} is slower than the CPU: it trains at {speed:.0%} of its speed."
            return Verdict(fault + choosing, difference, speed)
    return Verdict("", max(differences), min(speeds))


def _difference(card: Result, cpu: Result) -> float:
    pairs = ((card.arrays[name], expected) for name, expected in cpu.arrays.items())
    return float(np.max([np.linalg.norm(a - b) / np.linalg.norm(b) for a, b in pairs]))
