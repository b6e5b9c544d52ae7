"""A Ray cluster and an S3 server as real processes on loopback, for benchmarks and tests."""

import os
import signal
import socket
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from textclf.system.ray.session import private_environment

_START_SECONDS = 120
_OBJECT_STORE_BYTES = 1 << 30
_READY = "Ray runtime started"
_RAY_HOST = "127.0.0.2"  # For 127.0.0.1, Ray would take the machine's outer address.
_NO_PROXY = {"no_proxy": "*", "NO_PROXY": "*"}


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def bucket_environment(endpoint: str) -> dict[str, str]:
    """Return dummy credentials, with every other source of credentials turned off."""
    return _NO_PROXY | {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": "dummy-key-id",
        "AWS_SECRET_ACCESS_KEY": "dummy-secret",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_MAX_ATTEMPTS": "1",
    }


@contextmanager
def s3_server(environment: dict[str, str] | None = None) -> Iterator[str]:
    """Yield the address of moto's server."""
    port = free_port()
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
    with _started(command, environment or {}, "Running on"):
        yield f"http://127.0.0.1:{port}"


class RayCluster(ExitStack):
    """A head with no cores, and worker nodes with one core each, until the `with` block ends."""

    def __init__(self, environment: dict[str, str] | None = None) -> None:
        super().__init__()
        self._folder = Path(
            self.enter_context(tempfile.TemporaryDirectory(prefix="ray", dir="/tmp"))
        )
        port, private = free_port(), private_environment(self._folder)
        self.address = f"{_RAY_HOST}:{port}"
        self._head_environment = (environment or {}) | _NO_PROXY | private
        # What a command needs to join. The head alone needs the other home folder.
        self.environment = self._head_environment | {"HOME": str(Path.home())}
        self.nodes: list[psutil.Popen] = []
        self._options = [
            f"--port={port}",
            f"--temp-dir={self._folder}",
            "--include-dashboard=false",
        ]

    def start(self, nodes: int) -> "RayCluster":
        self._node(["--head", "--num-cpus=0", *self._options], self._head_environment)
        for _ in range(nodes):
            self.add_node()
        return self

    def add_node(self, prefix: Sequence[str] = (), gpus: int = 0) -> None:
        """Start a worker node, by way of a program such as taskset if there is a `prefix`.

        gpus: how many it tells Ray of, whether or not there are any
        """
        options = [f"--address={self.address}", "--num-cpus=1", f"--num-gpus={gpus}"]
        self.nodes.append(self._node(options, self.environment, prefix))

    def kill_node(self, index: int) -> None:
        """Kill all processes of a worker node at once, as a power cut would."""
        _kill(self.nodes.pop(index))

    def _node(
        self, options: list[str], environment: dict[str, str], prefix: Sequence[str] = ()
    ) -> psutil.Popen:
        program = [*prefix, str(Path(sys.executable).with_name("ray")), "start", "--block"]
        common = ["--disable-usage-stats", f"--object-store-memory={_OBJECT_STORE_BYTES}"]
        ports = ["--min-worker-port=0", "--max-worker-port=0", "--dashboard-agent-listen-port=0"]
        command = [*program, *options, *common, *ports, f"--node-ip-address={_RAY_HOST}"]
        several_nodes = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "1"}
        return self.enter_context(_started(command, environment | several_nodes, _READY))


@contextmanager
def _started(command: list[str], environment: dict[str, str], ready: str) -> Iterator[psutil.Popen]:
    """Yield a process once it has printed `ready`, and kill it with its children afterwards."""
    with tempfile.NamedTemporaryFile() as log:
        environment = os.environ | environment | {"PYTHONUNBUFFERED": "1"}
        process = psutil.Popen(
            command, env=environment, stdout=log, stderr=log, cwd="/", start_new_session=True
        )
        try:
            deadline = time.monotonic() + _START_SECONDS
            while ready not in (said := Path(log.name).read_text()):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{command} did not start:\n{said}")
                time.sleep(0.05)
            yield process
        finally:
            _kill(process)


def _kill(process: psutil.Popen) -> None:
    with suppress(psutil.NoSuchProcess):
        for each in [process, *process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                each.send_signal(signal.SIGKILL)
    process.wait()
