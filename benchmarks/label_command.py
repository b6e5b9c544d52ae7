"""What `textclf label` gains on `banking`, whose true labels play the person.

It sets the page beside two rounds of workbooks, and 100 labels alone beside a language model's.
"""

import csv
import gzip
import json
import random
import shlex
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.chat_server import Request, chat_server
from benchmarks.runs import environment, parser_of_runs, run_command
from textclf.cli import terminal

Truth = dict[str, list[str]]  # by text
Figures = dict[str, float]
_ROUND, _BETWEEN_WAITS = 100, 5  # documents. A person labels fewer than 5 during one training.
_DESCRIBED = "labels.descriptions=labels.csv"
# The stand-in's habits: labels that it never gives, takes for another, or overuses.
_HABITS, _OVERUSE, _MISSED, _ADDED = 3, 0.07, 0.15, 0.2


def by_workbooks(truth: Truth, test: Path, seed: int) -> Figures:
    """Start from a first model, and correct its suggestions twice."""
    run_command(["train", "data.unlabelled_path=texts.csv", _DESCRIBED, "run=0"])
    ticks, files = 0, []
    for number in (1, 2):
        files.append(f"round-{number}.csv")
        run_command(["suggest", f"run={number - 1}", f"output={files[-1]}"])
        rows = _read(files[-1])
        for row in rows:
            ticks += len({*row["labels"].split("|")} - {"[]"} ^ {*truth[row["text"]]})
            row |= {"labels": "|".join(truth[row["text"]]) or "[]", "checked": "x"}
        _write(files[-1], rows)
        keys = [f"data.path=[{','.join(files)}]", "data.unlabelled_path=texts.csv", _DESCRIBED]
        run_command(["train", *keys, "model=pretrained", f"seed={seed}", f"run={number}"])
    return {"workbooks: micro-F1": _score("2", test), "workbooks: ticks": ticks}


def by_page(truth: Truth, test: Path, seed: int) -> Figures:
    """Label as many documents through the page's routes, and type the command that it gives."""
    ticks, waits = 0, []
    with _page(["data.path=texts.csv", _DESCRIBED, "output=page.csv", f"seed={seed}"]) as call:
        for number in range(2 * _ROUND):
            while number % _BETWEEN_WAITS == 0 and call("progress")["status"] != "ready":
                time.sleep(0.05)
            document = call("next", {})["document"]
            labels, start = truth[document["text"]], time.perf_counter()
            ticks += len({*document["ticked"]} ^ {*labels})
            state = call(
                "decisions", {"decisions": [{"document": document["name"], "labels": labels}]}
            )
            waits.append(1000 * (time.perf_counter() - start))
    run_command(
        ["train", *shlex.split(state["progress"]["command"])[3:], f"seed={seed}", "run=page"]
    )
    return {
        "page: micro-F1": _score("page", test),
        "page: ticks": ticks,
        "page: its own estimate": 100 * state["progress"]["scores"][-1]["micro_f1"],
        "page: median ms to the next": float(np.median(waits)),
        "page: most ms to the next": max(waits),
    }


def by_language_model(truth: Truth, test: Path, seed: int) -> Figures:
    """Have a person label 100 documents, and a stand-in the rest: a fair one, and a random one."""
    labels, given = (
        sorted({name for own in truth.values() for name in own}),
        random.Random(seed).sample([*truth], _ROUND),
    )
    _write(
        "some.csv",
        [{"text": t, "labels": ("|".join(own) or "[]") * (t in given)} for t, own in truth.items()],
    )
    keys = [_DESCRIBED, f"seed={seed}"]
    run_command(["train", "data.path=some.csv", "data.blank_labels=unlabelled", *keys, "run=alone"])
    figures = {"100 alone: micro-F1": _score("alone", test)}
    stand_ins = {
        "fair": _with_habits(truth, labels, seed),
        "random": lambda own: random.Random(own.text).sample(labels, 2),
    }
    for name, answer in stand_ins.items():
        with chat_server(answer) as (url, _):
            model = [f"llm.url={url}", f"llm.model={name}", f"suggest.count={len(truth)}"]
            run_command(["label", "data.path=some.csv", *keys, *model, f"output={name}.csv"])
        run_command(["train", f"data.path={name}.csv", *keys, f"run={name}"])
        pairs = [
            ({*answer(Request({}, {"messages": [{"content": t}]}))}, {*own})
            for t, own in truth.items()
        ]
        figures[f"{name} stand-in: its own F1"] = (
            200 * sum(len(a & b) for a, b in pairs) / sum(len(a) + len(b) for a, b in pairs)
        )
        figures[f"{name} stand-in: micro-F1"] = _score(name, test)
    return figures


def _with_habits(truth: Truth, labels: list[str], seed: int) -> Callable[[Request], list[str]]:
    odd = random.Random(seed).sample(labels, 4 * _HABITS)
    never, confused, instead, overused = (odd[n::4] for n in range(4))
    swaps = dict(zip(confused, instead, strict=True))

    def answer(request: Request) -> list[str]:
        rng = random.Random(f"{seed} {request.text}")
        kept = [
            swaps.get(n, n)
            for n in truth[request.text]
            if n not in never and rng.random() > _MISSED
        ]
        added = [name for name in overused if rng.random() < _OVERUSE]
        return [*kept, *added, *[rng.choice(labels)] * (rng.random() < _ADDED)]

    return answer


@contextmanager
def _page(keys: list[str]) -> Iterator[Callable[..., Any]]:
    """Start the page, and yield a function that calls one of its routes."""
    command = [sys.executable, "-P", "-m", "textclf.label", *keys, "serve.port=0"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=environment(None)
    ) as server:
        assert server.stdout
        url = server.stdout.readline().split()[-1]

        def call(route: str, body: object = None) -> Any:
            data = None if body is None else json.dumps(body).encode()
            with urllib.request.urlopen(url + route, data) as response:
                return json.load(response)

        try:
            yield call
        finally:
            server.terminate()


def _score(run: str, test: Path) -> float:
    run_command(["evaluate", f"run={run}", f"input={test}", f"output=scores-{run}"])
    return 100 * json.loads(Path(f"scores-{run}/metrics.json").read_bytes())["micro_f1"]


def _read(name: str) -> list[dict[str, str]]:
    with Path(name).open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def _write(name: str, rows: list[dict[str, str]]) -> None:
    with Path(name).open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


_WAYS = {"workbooks": by_workbooks, "page": by_page, "llm": by_language_model}


def main() -> None:
    parser = parser_of_runs("label_command", __doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=_WAYS, default=list(_WAYS))
    options = parser.parse_args()
    corpus, by_seed = options.corpora.absolute() / "banking", []
    with gzip.open(corpus / "train.jsonl.gz") as lines:
        truth = {row["text"].strip(): row["labels"] for row in map(json.loads, lines)}
    for seed in range(1, options.seeds + 1):
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            Path("labels.csv").write_bytes((corpus / "descriptions.csv").read_bytes())
            _write(
                "texts.csv",
                [{"text": text} for text in random.Random(seed).sample([*truth], len(truth))],
            )
            found = (_WAYS[way](truth, corpus / "test.jsonl.gz", seed) for way in options.only)
            by_seed.append({name: value for own in found for name, value in own.items()})
    rows = [
        [name, *(f"{own:.1f}" for own in (*values, np.mean(values)))]
        for name in by_seed[0]
        for values in [[own[name] for own in by_seed]]
    ]
    terminal.table(["", *(f"seed {n + 1}" for n in range(len(by_seed))), "mean"], rows)


if __name__ == "__main__":
    main()
