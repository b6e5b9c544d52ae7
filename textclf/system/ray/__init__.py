"""Work on a Ray cluster. Only this package imports Ray, and only with `ray.address`.

The layers above hand over the functions that they would otherwise call themselves.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from textclf.config import Config
from textclf.errors import ConfigError, require
from textclf.system.cluster import launcher

if TYPE_CHECKING:
    from textclf.system.ray.cluster import Cluster

_current: "Cluster | None" = None


@contextmanager
def connected(config: Config) -> Iterator[Config]:
    """Join the cluster that the config names, if it names one, for the length of the block.

    Yields the config for this process's own work, to which device=gpu does not apply.
    """
    global _current
    if not config.ray.address:
        yield config
        return
    if started_by := launcher():
        raise ConfigError(
            f"{started_by} names several workers, and Ray starts its own. Launch a single task, or "
            "leave ray.address out."
        )
    require("ray", extra="ray")
    from textclf.system.ray.session import session

    with session(config) as _current:
        try:
            yield config.with_keys({"device": "auto"}) if config.device == "gpu" else config
        finally:
            _current = None


def current() -> "Cluster | None":
    """Return the cluster that this process directs. Its workers have none."""
    return _current
