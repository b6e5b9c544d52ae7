"""The time that a job has taken, and where it went."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

_EARLIER = "before the stop"


class Stopwatch:
    """Runs from the moment that it is made, on top of the `seconds` that have passed already."""

    def __init__(self, seconds: float = 0.0) -> None:
        self._started = time.perf_counter() - seconds
        self._stages: defaultdict[str, float] = defaultdict(float)

    @property
    def seconds(self) -> float:
        """The time taken so far."""
        return time.perf_counter() - self._started

    @property
    def stages(self) -> dict[str, float]:
        """The seconds of each stage, in the order in which they first began."""
        return dict(self._stages)

    @property
    def earlier_seconds(self) -> float:
        """The time that `add` has counted."""
        return self._stages.get(_EARLIER, 0.0)

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Count the block's time under a name, less that of the stages within it."""
        self._stages[name] += 0
        start, counted = self.seconds, sum(self._stages.values())
        yield
        within = sum(self._stages.values()) - counted
        self._stages[name] += self.seconds - start - within

    def add(self, seconds: float) -> None:
        """Count time that was spent before a stop."""
        self._started -= seconds
        self._stages[_EARLIER] += seconds
