"""How a continued run ends: set against the earlier model, and with documents to check anew."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from typing import NamedTuple

import numpy as np
from scipy import sparse

from textclf.config import Config
from textclf.corpus.document import Document
from textclf.corpus.identity import text_key, with_texts
from textclf.errors import StorageError
from textclf.members.base import Hardware
from textclf.model.classifier import Classifier
from textclf.model.model import Model
from textclf.runs.metrics import Succession
from textclf.runs.run import Run
from textclf.scoring.blend import blended
from textclf.scoring.bootstrap import lead
from textclf.scoring.metrics import f1
from textclf.scoring.outcome import label_matrix
from textclf.shards.folder import Shards
from textclf.shards.part_names import PARTS
from textclf.system.storage import user_path


class Predecessor(NamedTuple):
    """The run that train.start_from names."""

    run: Run
    model: Model
    shards: Shards


def predecessor(config: Config) -> Predecessor | None:
    """Return the earlier run, if there is one and it still has its model and its shards."""
    run = Run(user_path(config.train.start_from or ""))
    with suppress(StorageError):
        if config.train.start_from and run.is_finished and (shards := run.whole_shards()):
            return Predecessor(run, run.load_model(Hardware.of(config)), shards)
    return None


def compared(earlier: Predecessor, model: Model, shards: Shards) -> Succession:
    """Score both models on the earlier validation part and the earlier labels.

    model: the new one, before any refit
    shards: its corpus, whose corrections to those documents' labels count
    """
    relabelled = shards.manifest.relabelling
    labels = list(relabelled(earlier.model.labels))
    truth, _ = label_matrix(map(relabelled, _corrected_labels(earlier.shards, shards)), labels)
    choices = _earlier_choices(earlier), _choices(model, earlier.shards.documents("valid"))
    old, new = (label_matrix(map(relabelled, chosen), labels)[0] for chosen in choices)
    gap = lead(_tally(new, truth), _tally(old, truth))["micro_f1"]
    return Succession(
        run=str(earlier.run.folder),
        documents=truth.shape[0],
        micro_f1_before=_f1(old, truth, axis=None),
        micro_f1=_f1(new, truth, axis=None),
        macro_f1_before=_f1(old, truth, axis=0),
        macro_f1=_f1(new, truth, axis=0),
        low=gap["low"],
        high=gap["high"],
    )


def _corrected_labels(earlier: Shards, shards: Shards) -> Iterator[tuple[str, ...]]:
    """Yield each earlier validation document's labels, or those that its text has instead now."""
    now: defaultdict[int, list[tuple[str, ...]]] = defaultdict(list)
    for document in with_texts(shards.documents(*PARTS), earlier.text_keys("valid")):
        now[text_key(document.text)].append(document.labels)
    for _, text, labels, *_ in earlier.documents("valid"):
        given = now[text_key(text)]
        yield labels if labels in given or not given else given[-1]


def _choices(model: Model, documents: Iterable[Document]) -> list[list[str]]:
    return Classifier(model).predict(document.text for document in documents)


def _earlier_choices(earlier: Predecessor) -> Iterator[list[str]]:
    """Yield what the earlier model chose, from before any refit let it learn these documents."""
    model, held_out = earlier.model, earlier.run.held_out()
    if not held_out:
        yield from _choices(model, earlier.shards.documents("valid"))
        return
    with ExitStack() as stack:
        stored = held_out.logits(earlier.shards, ("valid",))
        logits = {name: stack.enter_context(scores) for name, scores in stored.items()}
        for _, block in stack.enter_context(blended(model.blend, logits)).blocks():
            yield from ([model.labels[n] for n in chosen] for chosen in model.rule.choose(block))


def _f1(chosen: sparse.csr_array, truth: sparse.csr_array, axis: int | None) -> float:
    return float(np.mean(f1((chosen * truth).sum(axis), chosen.sum(axis), truth.sum(axis))))


def _tally(chosen: sparse.csr_array, truth: sparse.csr_array) -> np.ndarray:
    """Return the columns of `bootstrap.tally` for micro-F1, and zeros for the others."""
    tally = np.zeros((truth.shape[0], 4), np.int64)
    tally[:, 0], tally[:, 1] = 2 * (chosen * truth).sum(1), (chosen + truth).sum(1)
    return tally
