"""A corpus to label, and a real `textclf label` process."""

import csv
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

from tests.helpers import call, demo_rows, listening
from tests.processes import PATIENCE

_DISTINCT = {row["text"]: row for row in demo_rows(400, words=14) if row["labels"]}
ROWS = [row | {"labels": sorted(row["labels"])} for row in _DISTINCT.values()][:300]
TRUTH = {row["text"]: row["labels"] for row in ROWS}
LABELS = sorted({name for own in TRUTH.values() for name in own})
KEYS = ["data.path=tickets.csv", "labels.descriptions=labels.csv", "model=linear"]


def write_csv(name, rows):
    with Path(name).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)


def write_corpus(labelled=0, rows=ROWS):
    """Write tickets with two columns of the user's own, of which the first few have labels."""
    header = ["id", "text", "channel", "checked", *["labels"] * bool(labelled)]
    cells = [
        [
            row["id"],
            row["text"],
            ["mail", "chat"][n % 2],
            "=1+1",
            "|".join(row["labels"]) * (n < labelled),
        ]
        for n, row in enumerate(rows)
    ]
    write_csv("tickets.csv", [header, *(own[: len(header)] for own in cells)])
    described = [[name, f"about {name.replace('_', ' ')}"] for name in LABELS]
    write_csv("labels.csv", [["label", "description"], *described])


@contextmanager
def labelling(*keys, port=0, env=None):
    """Yield the page's `url` and `process`, and `ask`, which returns a route's answer."""
    command_line = [sys.executable, "-m", "textclf.label", *KEYS, f"serve.port={port}", *keys]
    with listening(command_line, env) as server:

        def ask(route, body=None, status=200):
            found, answer = call(server.url + route, body)
            assert found == status, answer
            return answer

        yield SimpleNamespace(url=server.url, process=server.process, ask=ask)


def decide(server, document, labels, status=200, **others):
    decision = {"document": document["name"], "labels": labels, "seen": document["labels"]}
    return server.ask("decisions", {"decisions": [decision], **others}, status)


def wait_for_model(server):
    deadline = time.monotonic() + PATIENCE
    while (progress := server.ask("progress"))["status"] != "ready":
        assert time.monotonic() < deadline
        time.sleep(0.05)
    assert not progress["note"]
    return progress
