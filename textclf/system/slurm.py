"""The workers of a Slurm step, from the variables that `srun` sets."""

import json
import os
import re

from braceexpand import braceexpand

from textclf.errors import ConfigError

# Jobs that share a node need different ports.
_FIRST_PORT, _PORTS_A_JOB, _PORT_RANGES = 20_000, 16, 750
_COMMA_BETWEEN_HOSTS = re.compile(r",(?![^\[]*\])")
_BRACKETS = re.compile(r"\[([^\]]*)\]")
_TASKS = re.compile(r"(\d+)(?:\(x(\d+)\))?")  # "2(x3)" is two on each of three nodes


def hosts(host_list: str) -> list[str]:
    """Expand a list such as `c[9-10,12]-ib,gpu1`, keeping its order."""

    def as_braces(numbers: re.Match[str]) -> str:
        items = [re.sub(r"(\d+)-(\d+)", r"{\1..\2}", item) for item in numbers[1].split(",")]
        return f"{{{','.join(items)}}}" if len(items) > 1 else items[0]

    patterns = (_BRACKETS.sub(as_braces, name) for name in _COMMA_BETWEEN_HOSTS.split(host_list))
    return [host for pattern in patterns for host in braceexpand(pattern)]


def tf_config() -> str:
    """Return this task's TF_CONFIG, for tasks that fill one node after the other."""
    variables = os.environ
    first_port = _FIRST_PORT + int(variables.get("SLURM_JOB_ID", 0)) % _PORT_RANGES * _PORTS_A_JOB
    try:
        names, index = hosts(variables["SLURM_STEP_NODELIST"]), int(variables["SLURM_PROCID"])
        tasks = _TASKS.findall(variables["SLURM_STEP_TASKS_PER_NODE"])
        counts = [int(count) for count, nodes in tasks for _ in range(int(nodes or 1))]
        places = [
            (name, n) for name, count in zip(names, counts, strict=True) for n in range(count)
        ]
        expected = places[index][0]
    except (KeyError, ValueError, IndexError) as error:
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
