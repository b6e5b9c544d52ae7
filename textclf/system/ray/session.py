"""Start Ray on this machine or join a cluster, without its noise and its reports."""

import logging
import os
import secrets
import signal
import site
import socket
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from textclf.config import Config
from textclf.errors import ConfigError, Unreachable
from textclf.system import log, process
from textclf.system.machine import usable_cores
from textclf.system.scratch import new_scratch_folder

if TYPE_CHECKING:
    from textclf.system.ray.cluster import Cluster

_LOCAL, _AUTO = "local", "auto"
_CONNECTION_SECONDS = 10


def private_environment(home: Path) -> dict[str, str]:
    """Return the variables with which Ray keeps to loopback, and sends and looks up nothing.

    Even without usage statistics, a head asks the clouds' metadata services which of them it runs
    in, unless its home folder describes the cluster. So it gets the empty folder `home` for that.
    """
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    return {
        "HOME": str(home),
        "PYTHONUSERBASE": site.getuserbase(),
        "RAY_AUTH_MODE": "token",  # which keeps this machine's other users out
        "RAY_AUTH_TOKEN": secrets.token_hex(),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "nowhere:",  # or it would report that they are off
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, this means 127.0.0.1
    }


@contextmanager
def session(config: Config) -> Iterator["Cluster"]:
    """Yield the cluster. Leaving it ends all of this command's work there."""
    address = config.ray.address or _LOCAL
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")  # It logs to the terminal.
    os.environ["RAY_ENABLE_AUTO_CONNECT"] = "0"  # or a late clean-up would start another Ray
    options: dict[str, Any] = {}
    home = str(Path.home())
    if address == _LOCAL:
        os.environ |= private_environment(new_scratch_folder())
        options = {"num_cpus": usable_cores(), "include_dashboard": False}
        options["runtime_env"] = {"env_vars": {"HOME": home}}  # for credentials and caches
    elif address != _AUTO:
        _check_listening(address)
    with process.muffled(), warnings.catch_warnings(action="ignore"):
        import ray

        from textclf.system.ray.cluster import Cluster

        # Ray would tell of lost nodes on standard output, where predictions go.
        ray._private.worker._worker_logs_enabled = False
        ours = signal.getsignal(signal.SIGTERM)
        try:
            ray.init(address, log_to_driver=False, logging_level=logging.CRITICAL, **options)
        except (ConnectionError, RuntimeError) as error:
            raise _no_cluster(address, str(error).partition("\n")[0]) from None
        finally:
            signal.signal(signal.SIGTERM, ours)
            os.environ["HOME"] = home
    try:
        cluster = Cluster(config)
        log.info(f"Working on Ray, with {cluster.describe()}.")
        yield cluster
    finally:
        ray.shutdown()


def _check_listening(address: str) -> None:
    """Refuse an address at which nothing answers. Ray would keep trying for many minutes."""
    host, _, port = address.rpartition(":")
    if "://" in address or not (host and port.isdecimal()):
        raise ConfigError(
            f"ray.address={address} is not local, auto or HOST:PORT. Ray Data does not work "
            "through Ray Client, so run the command on one of the cluster's machines, with "
            "ray.address=auto."
        )
    try:
        socket.create_connection((host.strip("[]"), int(port)), _CONNECTION_SECONDS).close()
    except (OSError, OverflowError) as error:
        raise _no_cluster(address, str(error)) from None


def _no_cluster(address: str, cause: str) -> Unreachable:
    return Unreachable(
        f"ray.address={address}: Ray cannot be joined ({cause.rstrip('.')}). Run the command on a "
        "machine on which `ray start` has run, or leave ray.address out."
    )
