"""A run or its export as people use it: started afresh, in bulk, and served to many at once."""

import http.client
import itertools
import json
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks.job import Figures, Job
from benchmarks.ours import untrained_run
from benchmarks.runs import served
from textclf.api.loading import load
from textclf.model.classifier import Classifier

_CLIENTS = 32
_TEXTS = 2048
_FIRST_ANSWER = "import sys, textclf; textclf.load(sys.argv[1]).predict([sys.argv[2]])"


def ship(job: Job, run: str | None, export: bool) -> Figures:
    folder = run or str(untrained_run(job))
    texts = list(job.part("valid")[:_TEXTS].texts())
    trained = classifier = load(folder)
    if export:
        source = job.work / "texts.jsonl"
        source.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
        keys = [f"run={folder}", f"input={source}", "output=export"]
        subprocess.run([sys.executable, "-m", "textclf.export", *keys], check=True)
        folder, classifier = "export", load("export")
    starts = []
    for _ in range(job.repeats):
        start = time.perf_counter()
        subprocess.run([sys.executable, "-c", _FIRST_ANSWER, folder, texts[0][:1000]], check=True)
        starts.append(time.perf_counter() - start)
    classifier.predict(texts[:256])
    rates = job.rates(lambda: len(classifier.predict(texts)))
    serving = _serve(folder, texts, trained, job.repeats * job.seconds)
    return {"start_seconds": starts, "rates": rates, **serving}


def _serve(folder: str, texts: list[str], trained: Classifier, seconds: float) -> Figures:
    """Each client sends one text a request. An answer is wrong unless it is the run's own."""
    scores, said = trained.predict_proba(texts), trained.predict(texts)
    columns = {name: number for number, name in enumerate(trained.labels)}

    def client(first: int) -> list[tuple[float, bool]]:
        connection = http.client.HTTPConnection("127.0.0.1", port)
        found: list[tuple[float, bool]] = []
        for number in itertools.cycle(range(first % len(texts), len(texts), _CLIENTS)):
            if (asked := time.perf_counter()) > start + seconds and found:
                break
            connection.request("POST", "/predict", json.dumps({"texts": [texts[number]]}))
            [answer] = json.load(connection.getresponse())["predictions"]
            wait = 1000 * (time.perf_counter() - asked)
            gap = max(abs(v - scores[number, columns[k]]) for k, v in answer["scores"].items())
            found.append((wait, gap > 1e-4 or set(answer["labels"]) != set(said[number])))
        return found

    with served(folder) as port:
        start = time.perf_counter()
        with ThreadPoolExecutor(_CLIENTS) as pool:
            waits, wrong = zip(*itertools.chain(*pool.map(client, range(_CLIENTS))), strict=True)
        elapsed = time.perf_counter() - start
    return {
        "requests_per_second": len(waits) / elapsed,
        "median_ms": statistics.median(waits),
        "p99_ms": float(np.percentile(waits, 99)),
        "wrong": int(sum(wrong)),
    }
