"""Let a program fork while its other threads predict.

A child gets every lock as it is at that moment, and none of the threads that would release it. So
a fork waits until no prediction is under way, and new ones wait for the fork.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Condition, get_ident


class _Gate:
    """Knows the threads that are inside `no_fork`."""

    def __init__(self) -> None:
        self.open()

    def open(self) -> None:
        self.changed = Condition()
        self.inside: list[int] = []
        self.forks = 0  # that wait, or are under way

    def before_fork(self) -> None:
        with self.changed:
            self.forks += 1
            if get_ident() not in self.inside:
                self.changed.wait_for(lambda: not self.inside)

    def after_fork(self) -> None:
        with self.changed:
            self.forks -= 1
            self.changed.notify_all()


_gate = _Gate()


def _register() -> None:
    # Later hooks run first, and this one must run before the thread pools' own takes their lock.
    import concurrent.futures.thread  # noqa: F401

    os.register_at_fork(
        before=_gate.before_fork, after_in_parent=_gate.after_fork, after_in_child=_gate.open
    )


_register()


@contextmanager
def no_fork() -> Iterator[None]:
    """Hold back another thread's fork until the block has ended."""
    with _gate.changed:
        _gate.changed.wait_for(lambda: not _gate.forks or get_ident() in _gate.inside)
        _gate.inside.append(get_ident())
    try:
        yield
    finally:
        with _gate.changed:
            _gate.inside.remove(get_ident())
            _gate.changed.notify_all()
