"""Do the likely label errors and the explanations hold up on real data?"""

import argparse
import importlib.util
import itertools
import json
import random
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from textclf.api.loading import load
from textclf.cli import terminal
from textclf.cli.composing import recipe_keys
from textclf.config import DataConfig, make_config
from textclf.corpus.documents import Document
from textclf.corpus.files import find_files
from textclf.corpus.reader import Reader
from textclf.datasets.dataset import Dataset
from textclf.datasets.preparing import prepare
from textclf.datasets.split import NOT_TEST
from textclf.jobs.train import train_here
from textclf.members.base import Hardware
from textclf.model.classifier import Classifier
from textclf.model.explain import without
from textclf.scoring.metrics import Outcome
from textclf.scoring.mistakes import find_mistakes
from textclf.system import log, process
from textclf.text.word_rules import word_spans
from textclf.training.label_errors import held_out_outcome


def corrupted(documents: Sequence[Document], seed: int) -> tuple[list[Document], dict[str, str]]:
    """Of a random 5%, half lose a label, and half gain one drawn from their labels' company.

    Returns all documents, numbered, and the label that changed in each victim.
    """
    rng = random.Random(seed)
    company: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for document in documents:
        for one, other in itertools.permutations(document.labels, 2):
            company[one][other] += 1
    found = [document._replace(id=str(number)) for number, document in enumerate(documents)]
    changed: dict[str, str] = {}
    for number in rng.sample(range(len(found)), len(found)):
        own, gains = found[number].labels, len(changed) % 2
        near = [name for label in own for name in company[label].elements() if name not in own]
        if len(changed) < len(found) // 20 and (near if gains else own):
            changed[str(number)] = label = rng.choice(near if gains else own)
            found[number] = found[number]._replace(labels=tuple(sorted({label} ^ set(own))))
    return found, changed


def score_falls(classifier: Classifier, texts: Sequence[str], words: int) -> np.ndarray:
    """Return the best label's mean score: whole, without its words, and without random words."""
    rng, scores = random.Random(0), []
    for text in texts:
        label, found = next(iter(classifier.explain(text).items()))
        spans, ours = word_spans(text), [word["word"] for word in found[:words]]
        cuts = [[], ours, rng.sample(list(spans), len(ours))]
        variants = [without(text, [span for word in cut for span in spans[word]]) for cut in cuts]
        scores.append(classifier.predict_proba(variants)[:, classifier.labels.index(label)])
    return np.mean(scores, axis=0)


def _label_errors(documents: list[Document], seed: int) -> None:
    """Print the share of planted errors among as many suspects as there are errors, and more."""
    documents, changed = corrupted(documents, seed)
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        rows = ({"id": d.id, "text": d.text, "labels": d.labels} for d in documents)
        (home / "noisy.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        places = {"data.path": "noisy.jsonl", "shard.dir": "shards", "run": "run"}
        keys = {key: str(home / place) for key, place in places.items()}
        config = make_config(keys, recipe_keys("linear"))
        run = train_here(config, prepare)
        checked = Dataset.of(prepare(config)).part(*NOT_TEST)
        ids = checked.ids()
        outcome = held_out_outcome(run, checked, run.load_bundle(Hardware()).model, None)
    rankings = {"textclf": [case.row for case in find_mistakes(outcome, len(ids)).suspects]}
    rankings |= _cleanlab_rankings(outcome)
    tops = (100, len(changed), 2 * len(changed))
    table = [
        [title, *(sum(ids[row] in changed for row in ranked[:top]) / len(changed) for top in tops)]
        for title, ranked in rankings.items()
    ]
    terminal.table(
        [f"share of {len(changed)} errors", *(f"in the top {top}" for top in tops)], table
    )


def _cleanlab_rankings(outcome: Outcome) -> dict[str, list[int]]:
    """Rank the documents by cleanlab's label quality on the same scores, if it is installed."""
    if not importlib.util.find_spec("cleanlab"):
        return {}
    rank = importlib.import_module("cleanlab.multilabel_classification.rank")
    scores = outcome.scores.toarray().astype(float)
    given = [row.tolist() for row in np.split(outcome.truth.indices, outcome.truth.indptr[1:-1])]
    return {"cleanlab": np.argsort(rank.get_label_quality_scores(given, scores)).tolist()}


def _read(path: str) -> Iterator[Document]:
    return chain.from_iterable(Reader(find_files(path), DataConfig()).batches())


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.trust", description=__doc__)
    parser.add_argument("data", help="a labelled corpus")
    parser.add_argument("--explain", metavar="RUN", help="check this run's explanations instead")
    parser.add_argument("--seed", type=int, default=1, help="of the corruption")
    options = parser.parse_args()
    process.claim()
    log.set_default(terminal.Terminal())
    if options.explain:
        texts = [document.text for document in itertools.islice(_read(options.data), 200)]
        means = score_falls(load(options.explain), texts, 3).tolist()
        terminal.table(["whole", "without its 3 words", "without 3 random words"], [means])
    else:
        _label_errors(list(_read(options.data)), options.seed)


if __name__ == "__main__":
    main()
