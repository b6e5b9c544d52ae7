"""Python's side of `tasks`: the threads, and the board from which they take their work."""

from collections.abc import Callable

import numpy as np

from textclf.native.arrays import CACHE_LINE_BYTES
from textclf.system import log

# A board has a row for each phase, a cache line wide, with these columns.
TOTAL, TAKEN, DONE = 0, 1, 2
_BOARD_COLUMNS = CACHE_LINE_BYTES // 8


def new_board(*tasks: int) -> np.ndarray:
    """Return the shared state for one job, given the number of tasks in each of its phases."""
    board = np.zeros((len(tasks), _BOARD_COLUMNS), np.int64)
    board[:, TOTAL] = tasks
    return board


class Threads:
    """Up to `count` threads, of which the caller is one."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._pool = log.thread_pool(max(count - 1, 1))

    def run(self, work: Callable[[int], object], count: int | None = None) -> None:
        """Call `work` with each thread's number. It must take its tasks from one shared board."""
        last = min(count or self.count, self.count) - 1
        others = [self._pool.submit(work, number) for number in range(last)]
        work(last)
        for other in others:
            if not other.cancel():  # One that has not begun would find nothing left to do.
                other.result()
