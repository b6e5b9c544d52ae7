"""Fixtures for a bucket and a Ray cluster. Both are real processes on loopback."""

import os
import socket
import socketserver
import uuid
from contextlib import suppress
from pathlib import Path
from threading import Thread

import pytest

from benchmarks.loopback import RayCluster, bucket_environment, s3_server
from textclf.system.storage import user_path


class Wire(socketserver.ThreadingTCPServer):
    """Passes connections on to a server, until a request holds the bytes `cut_at`."""

    daemon_threads = True
    cut_at = None
    is_cut = False

    def __init__(self, endpoint):
        super().__init__(("127.0.0.1", 0), _Passing)
        self.target = ("127.0.0.1", int(endpoint.rpartition(":")[2]))
        self.environment = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.server_address[1]}"}


class _Passing(socketserver.BaseRequestHandler):
    def handle(self):
        with socket.create_connection(self.server.target) as far:
            Thread(target=self.copy, args=(far, self.request), daemon=True).start()
            self.copy(self.request, far)

    def copy(self, source, target):
        wire = self.server
        with suppress(OSError):
            while block := source.recv(1 << 16):
                wire.is_cut |= bool(wire.cut_at) and wire.cut_at in block
                if wire.is_cut:
                    break
                target.sendall(block)
            target.shutdown(socket.SHUT_RDWR)


@pytest.fixture(scope="module")
def loopback_only(tmp_path_factory):
    """Fail if any Python process that a module's tests start looks for another host."""
    log = tmp_path_factory.mktemp("hosts") / "refused"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("REFUSED_HOSTS", str(log))
        patch.setenv("PYTHONPATH", str(Path(__file__).with_name("loopback_only")), os.pathsep)
        yield
    assert not log.exists(), log.read_text()


@pytest.fixture(scope="session")
def endpoint():
    pytest.importorskip("moto", reason="`make test-cluster` installs it")
    with s3_server() as address, pytest.MonkeyPatch.context() as patch:
        for name, value in bucket_environment(address).items():
            patch.setenv(name, value)
        yield address


@pytest.fixture
def bucket(endpoint, loopback_only):
    """The path of a new, empty bucket."""
    import s3fs

    name = uuid.uuid4().hex
    s3fs.S3FileSystem().mkdir(name)
    return user_path(f"s3://{name}")


@pytest.fixture
def wire(endpoint):
    with Wire(endpoint) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def ray_cluster(endpoint, loopback_only):
    pytest.importorskip("ray", reason="`make test-cluster` installs it")
    with RayCluster() as cluster:
        yield cluster.start(nodes=2)


@pytest.fixture
def on_ray(ray_cluster, monkeypatch):
    """The word that sends a command to a head with two worker nodes."""
    while len(ray_cluster.nodes) < 2:
        ray_cluster.add_node()
    for name, value in ray_cluster.environment.items():
        monkeypatch.setenv(name, value)
    return f"ray.address={ray_cluster.address}"
