"""A corpus at a web address, from a server that tells no length and serves no ranges."""

import socket
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from unittest.mock import Mock
from urllib.parse import urlsplit

import fsspec.asyn
import pandas as pd
import pytest

from tests.helpers import command, demo_rows, shard, write_jsonl
from textclf.errors import DataError
from textclf.system.remote.streams import file_system


class Plain(BaseHTTPRequestHandler):
    def do_GET(self):
        path = Path(urlsplit(self.path).path[1:])  # A proxy is sent the whole address.
        self.send_response(200 if path.is_file() else 404)
        self.end_headers()
        self.wfile.write(path.read_bytes() if path.is_file() else b"")


@pytest.fixture
def address():
    with ThreadingHTTPServer(("127.0.0.1", 0), Plain) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
def test_it_gives_the_shards_of_the_local_file(name, address):
    write_jsonl(Path("a.jsonl"), rows := demo_rows(200))
    pd.DataFrame(rows).to_parquet("a.parquet")
    remote = shard(f"{address}/{name}", **{"shard.dir": "remote"}).manifest
    assert (remote.documents, remote.fingerprint) == (200, shard(name).manifest.fingerprint)


def test_a_missing_file_is_named(address):
    with pytest.raises(DataError, match=r"gone\.csv"):
        shard(f"{address}/gone.csv")


def test_the_environments_proxy_is_used(address):
    write_jsonl(Path("a.jsonl"), demo_rows(200))
    env = {"http_proxy": address, "no_proxy": "", "NO_PROXY": ""}
    with socket.socket() as deaf:  # so that only the proxy can answer
        deaf.bind(("127.0.0.1", 0))
        done = command(
            "shard", f"data.path=http://127.0.0.1:{deaf.getsockname()[1]}/a.jsonl", env=env
        )
    assert "200" in done.stdout


def test_a_download_may_take_any_time_but_not_fall_silent(address):
    files, _ = file_system(f"{address}/a.jsonl")
    timeout = fsspec.asyn.sync(files.loop, files.set_session).timeout
    assert (timeout.total, timeout.sock_read) == (None, 300)


def test_sftp_gets_only_what_paramiko_takes(monkeypatch):
    class Client(Mock):
        def connect(self, hostname, port=22, username=None, password=None):
            connected.append((hostname, username))

    connected = []
    monkeypatch.setitem(sys.modules, "paramiko", Mock(SSHClient=Client))
    file_system("sftp://me@127.0.0.1/a.csv")
    assert connected == [("127.0.0.1", "me")]
