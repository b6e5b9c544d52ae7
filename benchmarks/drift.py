"""Which corpora's test documents make each corpus's model warn of drift.

python -m benchmarks.drift --corpora FOLDER
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.runs import CORPORA, HOME, shards_of, timed_run
from textclf.datasets.dataset import Dataset
from textclf.datasets.shards import Shards
from textclf.members.base import Hardware
from textclf.model.bundle import Bundle
from textclf.model.classifier import Classifier
from textclf.model.drift import DriftMonitor
from textclf.runs.run import Run
from textclf.scoring.scores import Scores
from textclf.text.texts import Texts

_FOREIGN_DOCUMENTS = 300
_SMALL_FILE, _SMALL_FILES = 50, 100


def warns(bundle: Bundle, texts: list[str], scores: np.ndarray) -> bool:
    monitor = DriftMonitor(bundle)
    monitor.add(Texts.of(texts), Scores.dense(scores))
    return bool(monitor.warning())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpora", type=Path, required=True)
    parser.add_argument("--recipe", default="auto")
    options = parser.parse_args()
    runs = {name: timed_run(HOME, options.corpora, name, options.recipe).folder for name in CORPORA}
    tests = {
        name: list(Dataset.of(Shards.open(shards_of(run))).part("test").texts())
        for name, run in runs.items()
    }
    print(f"| Model | Own test part | Samples of {_SMALL_FILE} of it | Other corpora |")
    print("| --- " * 4 + "|")
    rng = np.random.default_rng(0)
    for name, run in runs.items():
        bundle, own = Run(run).load_bundle(Hardware()), tests[name]
        classifier = Classifier(bundle.model)
        scores = classifier.predict_proba(own)
        samples = [rng.choice(len(own), _SMALL_FILE, replace=False) for _ in range(_SMALL_FILES)]
        alarms = sum(warns(bundle, [own[n] for n in rows], scores[rows]) for rows in samples)
        others = {
            other: texts[:_FOREIGN_DOCUMENTS]
            for other, texts in tests.items()
            if "/" not in other and not name.endswith(other)
        }
        missed = [n for n, t in others.items() if not warns(bundle, t, classifier.predict_proba(t))]
        print(
            f"| {name} | {'warns' if warns(bundle, own, scores) else 'quiet'} "
            f"| {alarms} of {_SMALL_FILES} warn "
            f"| {len(others) - len(missed)} of {len(others)} warn {' '.join(missed)}|"
        )


if __name__ == "__main__":
    main()
