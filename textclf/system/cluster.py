"""Whether this process is one of several workers, and where the others are."""

import json
import os
import re
from typing import Any, Literal, Protocol

from textclf.errors import ConfigError

Launcher = Literal["TF_CONFIG", "Slurm"]
_EXAMPLE = '{"cluster": {"worker": ["a:2222", "b:2222"]}, "task": {"type": "worker", "index": 0}}'
# Jobs that share a node need different ports.
_FIRST_PORT, _PORTS_A_JOB, _PORT_RANGES = 20_000, 16, 750
_COMMA_BETWEEN_HOSTS = re.compile(r",(?![^\[]*\])")
_TASKS = re.compile(r"(\d+)(?:\(x(\d+)\))?")  # "2(x3)" is two on each of three nodes


class Workers(Protocol):
    """The connected processes of one job."""

    workers: int  # how many there are
    rank: int  # this one's place among them; 0 is the chief

    def share(self, value: Any = None) -> Any:
        """Wait for all workers, and return the chief's value, which must suit JSON."""

    def from_chief(self, values: Any) -> Any:
        """Return the chief's array, which has the same shape and type on every worker."""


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


def slurm_tf_config() -> str:
    """Return a Slurm task's TF_CONFIG, for tasks that fill one node after the other."""
    from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet, NodeSetException

    variables = os.environ
    first_port = _FIRST_PORT + int(variables.get("SLURM_JOB_ID", 0)) % _PORT_RANGES * _PORTS_A_JOB
    try:
        ranges = _COMMA_BETWEEN_HOSTS.split(variables["SLURM_STEP_NODELIST"])  # A NodeSet sorts.
        names = [name for hosts in ranges for name in NodeSet(hosts, resolver=RESOLVER_NOGROUP)]
        index = int(variables["SLURM_PROCID"])
        tasks = _TASKS.findall(variables["SLURM_STEP_TASKS_PER_NODE"])
        counts = [int(count) for count, nodes in tasks for _ in range(int(nodes or 1))]
        places = [
            (name, n) for name, count in zip(names, counts, strict=True) for n in range(count)
        ]
        expected = places[index][0]
    except (KeyError, ValueError, IndexError, NodeSetException) as error:
        raise ConfigError(
            f"Slurm's variables do not describe this step ({error!r}). Start the command with "
            "srun, or for a run of its own unset SLURM_STEP_NUM_TASKS."
        ) from None
    if variables.get("SLURMD_NODENAME", expected) != expected:
        raise ConfigError(
            f"Slurm's task {index} runs on {variables['SLURMD_NODENAME']}, and the others will "
            f"look for it on {expected}. Start the step with: srun --distribution=block"
        )
    addresses = [f"{name}:{first_port + number}" for name, number in places]
    return json.dumps(
        {"cluster": {"worker": addresses}, "task": {"type": "worker", "index": index}}
    )
