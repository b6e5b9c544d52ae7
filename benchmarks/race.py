"""Test score against wall-clock time from the raw file, beside fastText and a linear SVM."""

import argparse
import json
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow.parquet as pq
from matplotlib.figure import Figure

from benchmarks.runs import HOME, shards_of, timed_run
from textclf.shards.folder import DOCUMENTS, Shards
from textclf.system import console

_BIGRAMS = {"wordNgrams": 2}
# Each rival's settings. Every one is a point of the plot, and the best is chosen on validation.
_SETTINGS: dict[str, dict[str, list[dict[str, Any]]]] = {
    "arxiv": {
        "fastText": [
            {"lr": 0.5, "epoch": 5, "dim": 64},
            {"lr": 0.2, "epoch": 8, "dim": 64, **_BIGRAMS},
        ],
        "LinearSVC": [{"ngrams": 2, "cost": 0.5}],
    },
    "cooking": {
        "fastText": [
            {"lr": 0.5, "epoch": 25, "dim": 50, "bucket": 200_000, **_BIGRAMS},
            {"lr": 0.5, "epoch": 100, "dim": 50, "bucket": 200_000, **_BIGRAMS},
            {"lr": 0.2, "epoch": 60, "dim": 50},
        ],
        "LinearSVC": [{"ngrams": 1, "cost": 0.5}, {"ngrams": 2, "cost": 0.5}],
    },
}
_PACKAGES = {"fastText": "fasttext", "LinearSVC": "sklearn"}
_STYLES = {"fastText": ("#1766b5", "s"), "LinearSVC": ("#5b6673", "^"), "textclf": ("#d9620f", "o")}


class Point(NamedTuple):
    """One contender with one choice of settings. Scores are micro-F1."""

    contender: str
    settings: str
    seconds: float
    valid: float
    test: float


def _race(corpus: Path, out: Path) -> list[Point]:
    points = []
    for recipe in ("linear", "auto"):
        run = timed_run(out, corpus, recipe)
        scores = [run.metrics[part]["micro_f1"] for part in ("valid", "test")]
        points.append(Point("textclf", recipe, run.cost.seconds, *scores))
    shards = Shards.open(shards_of(run.folder))  # Rivals get the same split, for free.
    sources = shards.manifest.settings.sources().values()
    request = {
        "files": [str(path) for paths in sources for path in paths],
        "parts": pq.read_table(shards.folder / DOCUMENTS, columns=["split"])["split"].to_pylist(),
    }
    for rival, choices in _SETTINGS[corpus.name].items():
        if not find_spec(_PACKAGES[rival]):
            console.warn(f"{_PACKAGES[rival]} is not installed, so {rival} is left out.")
            continue
        for options in choices:
            settings = " ".join(f"{key}={value}" for key, value in options.items())
            kept = out / "rivals" / f"{corpus.name} {rival} {settings}.json"
            if not kept.exists():
                console.say(f"{corpus.name}: {rival} {settings}")
                kept.parent.mkdir(exist_ok=True)
                kept.write_text(json.dumps(_time(request | {"rival": rival, "options": options})))
            points.append(Point(rival, settings, **json.loads(kept.read_bytes())))
    return points


def _time(request: dict[str, Any]) -> dict[str, float]:
    start = time.perf_counter()
    command = [sys.executable, str(Path(__file__).with_name("classic_rivals.py"))]
    scores = json.loads(subprocess.check_output(command, input=json.dumps(request), text=True))
    return {"seconds": time.perf_counter() - start, **scores}


def _plot(results: dict[str, list[Point]], path: Path) -> None:
    figure = Figure((4.6 * len(results), 3.8), layout="constrained")
    for axes, (corpus, points) in zip(
        figure.subplots(1, len(results), squeeze=False)[0], results.items(), strict=True
    ):
        for contender, (colour, marker) in _STYLES.items():
            chosen = [point for point in points if point.contender == contender]
            seconds, scores = [p.seconds for p in chosen], [100 * p.test for p in chosen]
            axes.scatter(seconds, scores, color=colour, marker=marker, label=contender)
        for point in points:
            if point.contender == "textclf":
                place = point.seconds, 100 * point.test
                axes.annotate(point.settings, place, (6, -3), textcoords="offset points")
        axes.set(title=corpus, xlabel="Seconds from the raw file", ylabel="Test micro-F1")
        axes.set_xlim(0, 1.18 * max(point.seconds for point in points))
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=len(_STYLES))
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.race", description=__doc__)
    parser.add_argument("--corpora", type=Path, default=Path("../shared/corpora"))
    parser.add_argument("--only", nargs="+", choices=_SETTINGS, default=list(_SETTINGS))
    parser.add_argument("--out", type=Path, default=HOME)
    options = parser.parse_args()
    results = {name: _race(options.corpora / name, options.out) for name in options.only}
    rows = [[name, *point] for name, points in results.items() for point in points]
    console.table(["corpus", *Point._fields], rows, left=(0, 1, 2))
    _plot(results, options.out / "race.png")
    console.result(f"Plot: {options.out / 'race.png'}")


if __name__ == "__main__":
    main()
