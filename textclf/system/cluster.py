"""Whether this process is one of several workers, from its environment alone."""

import json
import os
from typing import Any, Literal, Protocol

from textclf.errors import ConfigError

Launcher = Literal["TF_CONFIG", "Slurm"]
_EXAMPLE = '{"cluster": {"worker": ["a:2222", "b:2222"]}, "task": {"type": "worker", "index": 0}}'


class Workers(Protocol):
    """The connected processes of one job."""

    workers: int  # how many there are
    rank: int  # this one's place among them; 0 is the chief

    def share(self, value: Any = None) -> Any:
        """Wait for all workers, and return the chief's value, which must suit JSON."""


def launcher() -> Launcher | None:
    """Return what started this process, where that names more than one worker."""
    if os.environ.get("TF_CONFIG", "").strip() not in ("", "{}"):
        return "TF_CONFIG" if _workers_in_tf_config() > 1 else None
    return "Slurm" if int(os.environ.get("SLURM_STEP_NUM_TASKS") or 1) > 1 else None


def _workers_in_tf_config() -> int:
    try:
        tf_config = json.loads(os.environ["TF_CONFIG"])
        jobs = tf_config.get("cluster") or {}
        if others := jobs.keys() - {"chief", "worker"}:
            raise ValueError(f"textclf has no use for {', '.join(sorted(others))} tasks")
        addresses = [address for job in jobs.values() for address in job]
        if not all(map(_has_port, addresses)):
            raise ValueError("an address is not HOST:PORT")
        if len(addresses) > 1:
            task = tf_config["task"]
            if not 0 <= int(task["index"]) < len(jobs[task["type"]]):
                raise ValueError("the task is not in the cluster")
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        fault = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ConfigError(
            f"TF_CONFIG cannot be used: {fault}. Unset it, or write it like {_EXAMPLE}"
        ) from None
    return len(addresses)


def _has_port(address: str) -> bool:
    return ":" in address and address.rpartition(":")[2].isdecimal()
