"""A server in a team's service: its model is replaced, and its connections stay open."""

import http.client
import json
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event
from urllib.parse import urlsplit

import pytest

from tests.helpers import call, demo_rows, metrics, press, server, train_with, write_jsonl
from tests.processes import wait_until
from textclf.serving.connection import PATIENCE_SECONDS

TEXT = "I want a refund"


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Two models whose labels have different parents."""
    home = tmp_path_factory.mktemp("runs")
    for name in ("old", "new"):
        rows = [r | {"labels": [f"{name}/{own}" for own in r["labels"]]} for r in demo_rows(400)]
        keys = {"model.members": ["baseline"], "labels.hierarchy": "/", "run": str(home / name)}
        train_with(keys | {"data.path": str(write_jsonl(home / f"{name}.jsonl", rows))})
    return home


def replace(served, target, outcome="loaded"):
    before = metrics(served.url).get(("textclf_reloads_total", outcome), 0)
    Path("next").symlink_to(target)
    Path("next").replace("current")
    served.process.send_signal(signal.SIGHUP)
    counted = lambda: metrics(served.url).get(("textclf_reloads_total", outcome), 0) > before  # noqa: E731
    wait_until(counted, served.process)


def test_a_model_is_replaced_under_load_and_a_damaged_one_is_not_taken(runs):
    Path("current").symlink_to(runs / "old")
    done = Event()

    def ask():
        answers = []
        while not done.is_set():
            status, answer = call(served.url + "predict", {"texts": [TEXT] * 300})
            assert status == 200
            answers.append({name[:3] for own in answer["predictions"] for name in own["scores"]})
        return answers

    with server("current") as served, ThreadPoolExecutor(4) as threads:
        clients = [threads.submit(ask) for _ in range(4)]
        try:
            for name in ("new", "old", "new"):
                replace(served, runs / name)
            Path("broken").mkdir()
            replace(served, Path("broken").absolute(), "failed")
        finally:
            done.set()
        answers = [answer for client in clients for answer in client.result()]
        assert {"old"} in answers and {"new"} in answers and {"old", "new"} not in answers
        assert call(served.url + "labels")[1]["labels"][0] == "new"
        assert metrics(served.url)["textclf_reload_failed",] == 1
        [failure] = [line for line in served.log().splitlines() if "reload failed" in line]
        assert "not a finished run" in json.loads(failure)["reason"]


def test_the_page_follows_a_new_model_and_counts_a_text_once(runs, page):
    Path("current").symlink_to(runs / "old")
    with server("current") as served:
        page.goto(served.url)
        page.fill("#text", TEXT)
        press(page, "form button")
        page.wait_for_selector("#why li")
        replace(served, runs / "new")
        page.wait_for_selector("#stale:has-text('has been replaced')")
        assert page.locator("#result.stale").count() == 1
        press(page, "form button")
        page.wait_for_selector("#why li:has-text('new/refund')")
        assert page.locator(".stale").count() == 0
        assert {*page.locator("tr.chosen bdi").all_inner_texts()} == {"new", "new/refund"}
        assert metrics(served.url)["textclf_documents_total",] == 2

        page.route("**/labels", lambda route: route.fulfill(status=401))
        page.click("form button")
        page.wait_for_selector("#token:visible")
        page.clock.install()
        page.route("**/labels", lambda route: None)
        page.click("form button")
        page.clock.fast_forward(31_000)
        page.wait_for_selector("#status:has-text('did not answer in 30 seconds')")


def test_an_idle_connection_outlasts_the_patience_for_a_request(runs):
    with server(runs / "old") as served:
        connection, sockets = http.client.HTTPConnection(urlsplit(served.url).netloc), []
        for pause in (0, PATIENCE_SECONDS + 2):
            time.sleep(pause)
            connection.request("POST", "/predict", json.dumps({"texts": [TEXT]}))
            assert json.load(connection.getresponse())["predictions"]
            sockets.append(connection.sock)
        assert sockets[0] is sockets[1]
