"""Time fastText and a linear SVM on the split that one of textclf's runs used."""

import json
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow.parquet as pq

from benchmarks.runs import TimedRun, shards_of
from textclf.datasets.shards import DOCUMENTS, Shards
from textclf.system import log

Settings = dict[str, list[dict[str, Any]]]  # each rival's, of which the best on validation counts

_BIGRAMS = {"wordNgrams": 2}
_SMALL = {"dim": 50, "bucket": 200_000}
_USUAL: Settings = {
    "fastText": [
        {"lr": 0.5, "epoch": 25, **_SMALL, **_BIGRAMS},
        {"lr": 0.5, "epoch": 100, "dim": 50},
    ],
    "LinearSVC": [{"ngrams": 1, "cost": 0.5}, {"ngrams": 2, "cost": 0.5}],
}
_OWN: dict[str, Settings] = {
    "arxiv": {
        "fastText": [
            {"lr": 0.5, "epoch": 5, "dim": 64},
            {"lr": 0.2, "epoch": 8, "dim": 64, **_BIGRAMS},
        ],
        "LinearSVC": [{"ngrams": 2, "cost": 0.5}],
    },
    "cooking": {
        **_USUAL,
        "fastText": [
            {"lr": 0.5, "epoch": 25, **_SMALL, **_BIGRAMS},
            {"lr": 0.5, "epoch": 100, **_SMALL, **_BIGRAMS},
            {"lr": 0.2, "epoch": 60, "dim": 50},
        ],
    },
}
_PACKAGES = {"fastText": "fasttext", "LinearSVC": "sklearn"}


class Point(NamedTuple):
    """One contender with one choice of settings. Scores are micro-F1."""

    contender: str
    settings: str
    seconds: float
    valid: float
    test: float


def rivals_of(corpus: str, run: TimedRun, settings: Settings | None = None) -> list[Point]:
    """Return each rival's results, which are kept beside the run. The split costs them nothing."""
    shards, points = Shards.open(shards_of(run.folder)), []
    sources = shards.manifest.settings.sources().values()
    request = {
        "files": [str(path) for paths in sources for path in paths],
        "parts": pq.read_table(shards.folder / DOCUMENTS, columns=["split"])["split"].to_pylist(),
    }
    for rival, choices in (settings or _OWN.get(corpus, _USUAL)).items():
        if not find_spec(_PACKAGES[rival]):
            log.warn(f"{_PACKAGES[rival]} is not installed, so {rival} is left out.")
            continue
        for options in choices:
            words = " ".join(f"{key}={value}" for key, value in options.items())
            kept = run.folder.parent / "rivals" / f"{corpus.replace('/', '-')} {rival} {words}.json"
            if not kept.exists():
                log.info(f"{corpus}: {rival} {words}")
                kept.parent.mkdir(exist_ok=True)
                kept.write_text(json.dumps(_time(request | {"rival": rival, "options": options})))
            if figures := json.loads(kept.read_bytes()):
                points.append(Point(rival, words, **figures))
    return points


def _time(request: dict[str, Any]) -> dict[str, float]:
    """Return nothing if the rival fails, as fastText does when its loss becomes NaN."""
    start = time.perf_counter()
    command = [sys.executable, str(Path(__file__).with_name("classic_rivals.py"))]
    done = subprocess.run(command, input=json.dumps(request), stdout=subprocess.PIPE, text=True)
    if done.returncode:
        log.warn(f"{request['rival']} failed with these settings, for the reason above.")
        return {}
    return {"seconds": time.perf_counter() - start, **json.loads(done.stdout.splitlines()[-1])}
