"""Score a trained run on labelled documents."""

from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from textclf import console
from textclf.config import Config
from textclf.corpus.document import Document
from textclf.corpus.files import find_files
from textclf.corpus.reader import Reader
from textclf.errors import ConfigError, DataError
from textclf.inference.classifier import Classifier
from textclf.inference.model import MAIN
from textclf.scoring.scores import Scores
from textclf.storage import user_path
from textclf.workflows import runs
from textclf.workflows.heads import score_heads, unreachable
from textclf.workflows.loading import open_run
from textclf.workflows.reading import read_all, training_layout


def run(config: Config) -> None:
    source = config.input or config.data.path or config.data.test_path
    if not source:
        raise ConfigError("There is nothing to score. Name a labelled file with data.path=FILE.")
    files = find_files(source, "input" if config.input else "data.path")
    folder = runs.find_run(config.run)
    output = user_path(config.output) if config.output else None
    if output and (output / runs.MODEL).exists():
        raise ConfigError(f"output={output} is a run, whose scores stay. Name another folder.")
    reader = Reader(files, config.data, like=training_layout(folder))
    heads = evaluate(open_run(folder, config), read_all(reader, config))
    metrics = heads[MAIN] | {"rows": dict(reader.counts)}
    metrics |= {name: found for name, found in heads.items() if name != MAIN}
    if unknown := metrics["unknown_labels"]:
        console.warn(
            f"{len(unknown):,} labels, used {sum(unknown.values()):,} times, are unknown to the "
            f"model and left out of the scores: {', '.join(list(unknown)[:10])}. "
            "Train on data that has them."
        )
    runs.show_scores({Path(source).name: heads})
    if output:
        runs.write_metrics(output, metrics)
        console.say(f"Wrote {output / runs.METRICS}.")


def evaluate(classifier: Classifier, documents: Iterable[Document]) -> dict[str, dict[str, Any]]:
    """Return each head's metrics at its thresholds. Nothing is tuned here."""
    numbers = {name: number for number, name in enumerate(classifier.labels)}
    unknown: Counter[str] = Counter()
    columns, ends = [], [0]
    with ExitStack() as stack:
        names = classifier.model.heads[MAIN].blend.weights
        members = {name: stack.enter_context(Scores(len(numbers))) for name in names}
        with console.progress("Scoring") as advance:
            for chunk, logits in classifier.members(documents):
                for name, block in logits.items():
                    members[name].append(block)
                for document in chunk:
                    columns += [numbers[name] for name in document.labels if name in numbers]
                    unknown.update(name for name in document.labels if name not in numbers)
                    ends.append(len(columns))
                advance(len(chunk))
        if len(ends) == 1:
            raise DataError("There are no documents to score. Check data.path.")
        entries = (np.ones(len(columns), np.int32), np.array(columns, np.int32), ends)
        truth = sparse.csr_array(entries, shape=(len(ends) - 1, len(numbers)))
        heads = score_heads(classifier.model.heads, members, truth)
    heads[MAIN]["unknown_labels"] = dict(unknown.most_common())
    heads[MAIN]["unreachable_labels"] = unreachable(classifier.model)
    return heads
