"""Clients that stall or leave, against a real server."""

import json
import resource
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest

from tests.helpers import call, metrics, server


def connect(url, sent=b""):
    address = urlsplit(url)
    client = socket.create_connection((address.hostname, address.port), timeout=60)
    client.sendall(sent)
    return client


def head(length):
    return b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % length


def wait_for(condition):
    for _ in range(3000):
        if condition():
            return
        time.sleep(0.02)
    pytest.fail("it never happened")


def test_silent_and_stalled_clients_are_let_go_and_keep_nobody_out(shipped):
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard < 2048:
        pytest.skip("this process may not open enough sockets")
    with server(shipped.export) as started, ExitStack() as sockets:
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 8192), hard))
        silent = [sockets.enter_context(connect(started.url)) for _ in range(1100)]
        assert call(started.url + "health")[0] == 200
        in_headers = sockets.enter_context(connect(started.url, b"POST /predict HT"))
        in_body = sockets.enter_context(connect(started.url, head(100) + b"{"))
        assert call(started.url + "predict", {"texts": ["a"]})[0] == 200
        assert in_body.recv(1000).startswith(b"HTTP/1.1 408")
        assert {client.recv(1) for client in [in_headers, *silent]} == {b""}


def test_a_stop_finishes_open_requests_and_cuts_a_stalled_upload_short(shipped):
    body = json.dumps({"texts": ["a"]}).encode()
    with (
        server(shipped.export) as started,
        connect(started.url) as idle,
        connect(started.url, head(100)) as stalled,
        connect(started.url, head(len(body))) as uploading,
    ):
        call(started.url + "health")
        started.process.terminate()
        assert idle.recv(1) == b""
        uploading.sendall(body)
        assert uploading.recv(1000).startswith(b"HTTP/1.1 200")
        assert stalled.recv(1000).startswith(b"HTTP/1.1 408")
        started.process.wait(60)


def test_work_for_a_client_that_has_gone_is_dropped(shipped):
    body = json.dumps({"texts": ["invoice " * 2000] * 1000}).encode()
    with server(shipped.export, "serve.max_bytes=20000000") as started:
        with connect(started.url, head(len(body)) + body):
            wait_for(lambda: metrics(started.url)["textclf_queue_texts",] == 1000)
        wait_for(lambda: metrics(started.url)["textclf_queue_texts",] == 0)
        found = metrics(started.url)
    assert found["textclf_requests_total", "/predict", "499"] == 1
    assert found["textclf_documents_total",] == 0


def test_a_log_that_nobody_reads_does_not_stop_the_server(shipped):
    command_line = [sys.executable, "-m", "textclf.serve", f"run={shipped.export}", "serve.port=0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "pipesize": 4096}
    with subprocess.Popen(command_line, text=True, **pipes) as process:
        try:
            url = process.stdout.readline().split()[-1]
            assert {call(url + "health")[0] for _ in range(100)} == {200}
            assert metrics(url)["textclf_lost_log_lines_total",] > 0
        finally:
            process.kill()
