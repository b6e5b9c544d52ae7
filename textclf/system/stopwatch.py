"""The time that a job has taken, across stops."""

import time


class Stopwatch:
    """Runs from the moment that it is made."""

    def __init__(self) -> None:
        self._started = time.perf_counter()

    @property
    def seconds(self) -> float:
        """The time taken so far."""
        return time.perf_counter() - self._started

    def add(self, seconds: float) -> None:
        """Count time that was spent before a stop."""
        self._started -= seconds
