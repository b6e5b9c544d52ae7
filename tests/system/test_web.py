"""A corpus at a web address, from a server that tells no length and serves no ranges."""

from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pandas as pd
import pytest

from tests.helpers import demo_rows, shard, write_jsonl
from textclf.errors import DataError


class Plain(BaseHTTPRequestHandler):
    def do_GET(self):
        path = Path(self.path[1:])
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
