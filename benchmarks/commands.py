"""Time every command, through each way that users call it, on a small and a large corpus."""

import csv
import gzip
import json
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import xlsxwriter

from benchmarks.runs import environment, served

SIZES = {"small": "referrals/train.csv", "large": "goemotions/train.jsonl.gz"}
_COLUMNS = "data.feature_columns=[committees,kind,state,cosponsors,introduced]"
_EXPLAINED, _CONTINUED, _SINGLE_REQUESTS, _BATCH = 200, 500, 200, 1000
_LINEAR = "train model=linear data.path="
_COMMANDS = {  # in an order in which each finds what it needs
    "`shard`, CSV": "shard data.path=all.csv shard.dir=from-csv",
    "`shard`, a workbook": "shard data.path=all.xlsx shard.dir=from-xlsx",
    "`shard`, Parquet": "shard data.path=all.parquet shard.dir=from-parquet",
    "`train`, the default": "train data.path=all.csv run=run",
    "`train`, linear": f"{_LINEAR}all.csv run=linear",
    "`train`, the tree": "train model=tree data.path=all.csv run=tree",
    "`train`, five folds": f"{_LINEAR}all.csv split.folds=5 run=folds",
    "`train`, feature columns": f"{_LINEAR}all.csv {_COLUMNS} run=columns",
    "`train`, distilled": "train data.path=all.csv model.members=[network] train.distill=true "
    "run=distilled",
    "`train`, continued": "train data.path=more.csv train.start_from=run run=continued",
    "`train`, a first model": "train data.unlabelled_path=texts.csv model=linear "
    "labels.descriptions=labels.csv run=first",
    "`evaluate`, its own part": "evaluate run=run output=own",
    "`evaluate`, a file": "evaluate run=run input=other.csv output=other",
    "`suggest`": "suggest run=run input=other.csv output=next.xlsx",
    "`suggest`, errors": "suggest run=linear suggest.errors=true output=errors.xlsx",
    "`export`": "export run=run output=export",
    "`predict`, one text": "predict run=export text=thanks output=one.jsonl",
    "`predict`, to JSON Lines": "predict run=export input=all.csv output=p.jsonl",
    "`predict`, to CSV with its columns": "predict run=export input=all.csv output=p.csv "
    "keep_columns=true",
    "`predict`, workbook to workbook": "predict run=export input=all.xlsx output=p.xlsx "
    "keep_columns=true",
    "`predict`, Parquet to Parquet": "predict run=export input=all.parquet output=p.parquet "
    "keep_columns=true",
    f"`predict`, explaining {_EXPLAINED}": "predict run=export input=few.csv explain=true "
    "output=e.jsonl",
}
_READ = "import textclf, pyarrow.parquet as pq; rows = pq.read_table('all.parquet').to_pydict()"
_PROGRAMS = {
    "The estimator's `fit`": f"{_READ}; textclf.TextClassifier('linear').fit(rows['text'], "
    "[own.split('|') for own in rows['labels']])",
    "A loaded model's `predict`": f"{_READ}; textclf.load('export').predict(rows['text'])",
}


def time_commands(corpus: Path, folder: Path, checkout: Path | None) -> dict[str, float]:
    """Return the seconds of each way to use a checkout, by its title. They are kept in `folder`."""
    if not (kept := folder / "seconds.json").exists():
        folder.mkdir(parents=True)
        rows = _read(corpus)
        with chdir(folder):
            _write_inputs(rows)
            seconds = {title: _seconds(work) for title, work in _jobs(rows, checkout)}
        kept.write_text(json.dumps(seconds))
    return json.loads(kept.read_bytes())


def _read(corpus: Path) -> list[dict[str, str]]:
    if corpus.suffix == ".csv":
        with corpus.open(newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file))
    with gzip.open(corpus) as lines:
        return [row | {"labels": "|".join(row["labels"])} for row in map(json.loads, lines)]


def _write_inputs(rows: list[dict[str, str]]) -> None:
    half = len(rows) // 2
    rows, others = rows[:-_CONTINUED], rows[-_CONTINUED:]
    labels = sorted({name for row in rows for name in row["labels"].split("|")})
    tables = {
        "all": rows,
        "more": others,
        "few": rows[:_EXPLAINED],
        "other": [row | {"text": " ".join(row["text"].split()[::-1])} for row in rows[:half]],
        "texts": [{"text": row["text"]} for row in rows],
        "labels": [{"label": name, "description": f"about {name}"} for name in labels],
    }
    for name, table in tables.items():
        with Path(f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(table[0]))
            writer.writeheader()
            writer.writerows(table)
    pq.write_table(pa.Table.from_pylist(rows), "all.parquet")
    options = {"strings_to_formulas": False, "strings_to_urls": False}
    with xlsxwriter.Workbook("all.xlsx", options) as book:
        sheet = book.add_worksheet()
        for number, cells in enumerate([list(rows[0]), *(list(row.values()) for row in rows)]):
            sheet.write_row(number, 0, cells)


def _jobs(
    rows: list[dict[str, str]], checkout: Path | None
) -> Iterator[tuple[str, Callable[[], object]]]:
    run = partial(subprocess.run, env=environment(checkout), check=True, stdout=sys.stderr)
    python, texts = [sys.executable, "-P"], [row["text"] for row in rows]
    for title, words in _COMMANDS.items():
        if _COLUMNS not in words or "committees" in rows[0]:
            yield title, partial(run, [*python, "-m", "textclf", *words.split()])
    for title, program in _PROGRAMS.items():
        yield title, partial(run, [*python, "-c", program])
    with served("export", checkout, subprocess.DEVNULL) as port:
        singles = [[text] for text in texts[:_SINGLE_REQUESTS]]
        batches = [texts[first : first + _BATCH] for first in range(0, len(texts), _BATCH)]
        yield f"HTTP, {_SINGLE_REQUESTS} single texts", partial(_post, port, singles)
        yield f"HTTP, all texts by the {_BATCH:,}", partial(_post, port, batches)


def _post(port: int, batches: list[list[str]]) -> None:
    for texts in batches:
        body, headers = json.dumps({"texts": texts}).encode(), {"Content-Type": "application/json"}
        request = urllib.request.Request(f"http://127.0.0.1:{port}/predict", body, headers)
        with urllib.request.urlopen(request) as response:
            response.read()


def _seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start
