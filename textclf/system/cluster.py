"""Whether this process is one of several workers, from its environment alone."""

import json
import os

from textclf.errors import ConfigError

_EXAMPLE = '{"cluster": {"worker": ["a:2222", "b:2222"]}, "task": {"type": "worker", "index": 0}}'


def launcher() -> str | None:
    """Return "TF_CONFIG" or "Slurm" where that names more than one worker."""
    if os.environ.get("TF_CONFIG", "").strip() not in ("", "{}"):
        return "TF_CONFIG" if _workers_in_tf_config() > 1 else None
    return "Slurm" if int(os.environ.get("SLURM_STEP_NUM_TASKS") or 1) > 1 else None


def _workers_in_tf_config() -> int:
    try:
        given = json.loads(os.environ["TF_CONFIG"])
        jobs = given.get("cluster") or {}
        if others := jobs.keys() - {"chief", "worker"}:
            raise ValueError(f"textclf has no use for {', '.join(sorted(others))} tasks")
        addresses = [address for job in jobs.values() for address in job]
        if not all(
            address.rpartition(":")[2].isdecimal() and ":" in address for address in addresses
        ):
            raise ValueError("an address is not HOST:PORT")
        if len(addresses) > 1:
            task = given["task"]
            if not 0 <= int(task["index"]) < len(jobs[task["type"]]):
                raise ValueError("the task is not in the cluster")
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        fault = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ConfigError(
            f"TF_CONFIG cannot be used: {fault}. Unset it, or write it like {_EXAMPLE}"
        ) from None
    return len(addresses)
