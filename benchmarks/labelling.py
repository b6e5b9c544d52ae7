"""Does `textclf suggest` teach a model more than random choice? The true labels play the person."""

import argparse
import itertools
import random
import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

from textclf.cli import terminal
from textclf.cli.composing import recipe_keys
from textclf.config import DataConfig, make_config
from textclf.corpus.documents import Document, Documents, gather
from textclf.corpus.files import find_files
from textclf.corpus.reader import Reader
from textclf.datasets.building import shard_documents
from textclf.evaluation.suggestions import select
from textclf.jobs.train import train_here
from textclf.members.base import Hardware
from textclf.model.bundle import Bundle
from textclf.model.classifier import Classifier
from textclf.scoring.metrics import ratio
from textclf.scoring.scores import label_matrix
from textclf.system import log

# Each corpus's pool and test file. Where the two are one, the test documents are set aside first.
_CORPORA = {
    "reuters": ("reuters/train.jsonl.gz", "reuters/test.jsonl.gz"),
    "goemotions": ("goemotions/train.jsonl.gz", "goemotions/test.jsonl.gz"),
    "arxiv": ("arxiv", "arxiv"),
}
_FIRST, _ROUNDS, _STEP = 300, 5, 100
_POOL, _TEST = 8000, 3000
_FOLDS = 5
_WAYS = ("random", "suggest")


def pool_and_test(corpora: Path, name: str) -> tuple[list[Document], list[Document]]:
    """Return a sample of a corpus to label from, and one to score on."""
    with log.quiet():
        pool, test = (_read(corpora / path) for path in _CORPORA[name])
    texts = {document.text for document in test[:_TEST]}
    others = (document for document in pool if document.text not in texts)
    numbered = (document._replace(id=str(n)) for n, document in enumerate(others))
    return list(itertools.islice(numbered, _POOL)), test[:_TEST]


def _read(path: Path) -> list[Document]:
    documents = list(itertools.chain(*Reader(find_files(str(path)), DataConfig()).batches()))
    return random.Random(0).sample(documents, min(len(documents), _POOL + 2 * _TEST))


def simulate(
    pool: list[Document], test: list[Document], seed: int, recipe: str
) -> dict[str, list[tuple[float, float]]]:
    """Return each way's test micro-F1 and macro-F1, at the start and after each round."""
    order = random.Random(seed).sample(pool, len(pool))
    first = _trained(order[:_FIRST], seed, recipe)
    return {
        way: [_scores(bundle, test) for bundle in _rounds(first, order, way, seed, recipe)]
        for way in _WAYS
    }


def _rounds(
    bundle: Bundle, order: list[Document], way: str, seed: int, recipe: str
) -> Iterator[Bundle]:
    labelled, left = order[:_FIRST], {document.id: document for document in order[_FIRST:]}
    yield bundle
    for _ in range(_ROUNDS):
        chosen = list(left)[:_STEP]
        if way == "suggest":
            chosen = [row.id for row in select(bundle, gather(left.values()), _STEP)]
        labelled = labelled + [left.pop(id_) for id_ in chosen]
        bundle = _trained(labelled, seed, recipe)
        yield bundle


def _trained(documents: list[Document], seed: int, recipe: str) -> Bundle:
    with tempfile.TemporaryDirectory() as home, log.quiet(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        keys = {"data.path": "pool", "shard.dir": f"{home}/shards", "run": f"{home}/run"}
        settings = {"seed": seed, "threads": 1, "split.folds": _FOLDS}
        config = make_config(keys | settings, recipe_keys(recipe))
        run = train_here(config, partial(shard_documents, Documents.of(documents)))
        return run.load_bundle(Hardware(threads=1))


def _scores(bundle: Bundle, test: list[Document]) -> tuple[float, float]:
    """The macro average runs over the test part's labels, whether or not the model has met them."""
    own = sorted({name for document in test for name in document.labels})
    labels = [*own, *sorted({*bundle.model.labels} - {*own})]
    truth, _ = label_matrix((document.labels for document in test), labels)
    chosen, _ = label_matrix(Classifier(bundle.model).predict(d.text for d in test), labels)
    tops, bottoms = 2 * (truth * chosen).sum(axis=0), (truth + chosen).sum(axis=0)
    return float(tops.sum() / bottoms.sum()), float(ratio(tops, bottoms)[: len(own)].mean())


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.labelling", description=__doc__)
    parser.add_argument("--corpora", type=Path, default=Path("../shared/corpora"))
    parser.add_argument("--only", nargs="+", choices=_CORPORA, default=list(_CORPORA))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--recipe", default="linear")
    options = parser.parse_args()
    added = [f"+{_STEP * number}" for number in range(_ROUNDS + 1)]
    for name in options.only:
        pool, test = pool_and_test(options.corpora, name)
        seeds = range(1, options.seeds + 1)
        curves = Parallel(-1)(delayed(simulate)(pool, test, seed, options.recipe) for seed in seeds)
        means = {way: np.mean([curve[way] for curve in curves], axis=0) for way in _WAYS}
        rows = [
            [f"{metric}, {way}", *means[way][:, column].tolist()]
            for column, metric in enumerate(("micro-F1", "macro-F1"))
            for way in _WAYS
        ]
        terminal.table([name, *added], rows)


if __name__ == "__main__":
    main()
