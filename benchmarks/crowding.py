"""How long a one-word request waits while other clients crowd the server.

python -m benchmarks.crowding RUN [--checkout OTHER]
"""

import argparse
import http.client
import json
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.runs import served
from textclf.runs.run import Run

_BATCHES, _BATCH_TEXTS, _TEXT_CHARACTERS = 5, 1000, 1500
_SETTLING_SECONDS = 0.3
_REPEATS = 5


def send(port: int, texts: list[str]) -> http.client.HTTPConnection:
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request("POST", "/predict", json.dumps({"texts": texts}))
    return connection


def milliseconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - start)


def one_word(port: int) -> float:
    return milliseconds(lambda: send(port, ["word"]).getresponse().read())


def beside_batches(port: int, batch: list[str], are_abandoned: bool) -> float:
    others = [send(port, batch) for _ in range(_BATCHES)]
    time.sleep(_SETTLING_SECONDS)
    if are_abandoned:
        for connection in others:
            connection.close()
    wait = one_word(port)
    if not are_abandoned:
        for connection in others:
            connection.getresponse().read()
    return wait


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--checkout", type=Path, help="Time another checkout's server.")
    options = parser.parse_args()
    samples = [text[:_TEXT_CHARACTERS] for text in Run(options.run).samples()]
    batch = (samples * _BATCH_TEXTS)[:_BATCH_TEXTS]
    with served(options.run, options.checkout, log=subprocess.DEVNULL) as port:
        trials: dict[str, Callable[[], float]] = {
            "one word, alone": lambda: one_word(port),
            "one batch, alone": lambda: milliseconds(
                lambda: send(port, batch).getresponse().read()
            ),
            "one word, beside five batches": lambda: beside_batches(port, batch, False),
            "one word, after five abandoned batches": lambda: beside_batches(port, batch, True),
        }
        for title, trial in trials.items():
            print(f"{title}: {statistics.median(trial() for _ in range(_REPEATS)):,.1f} ms")


if __name__ == "__main__":
    main()
