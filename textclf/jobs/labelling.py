"""Label chunks of documents for `predict`, in this process or on a Ray cluster's workers."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import TYPE_CHECKING, NamedTuple, Self

from textclf.config import Config
from textclf.corpus.document import Document, chunked
from textclf.corpus.file_group import FileGroup, Findings
from textclf.errors import StorageError
from textclf.members.base import in_chunks
from textclf.model.bundle import Bundle
from textclf.model.classifier import Classifier, Prediction
from textclf.model.drift import DriftMonitor, Measured
from textclf.model.prediction_files import Answer, Block, Columns, encoder
from textclf.runs.export import Export
from textclf.runs.finding import open_bundle
from textclf.runs.run import Run
from textclf.scoring.scores import FEW_LABELS, Scores
from textclf.system.threads import in_parallel

if TYPE_CHECKING:
    from textclf.system.ray.cluster import Cluster
_EXPLAINED_AT_ONCE = 64  # documents, each of which takes long


class PredictionSummary:
    """Counts predictions as they are written."""

    def __init__(self, where: str = "") -> None:
        self.where = where  # as in " into FILE, as CSV"
        self.documents = self.empty = 0
        self.flagged: int | None = None  # if the rule flags any
        self.labels: Counter[str] = Counter()
        self.cut: Counter[str] = Counter()  # the texts that each member did not read whole

    def add(self, prediction: Prediction) -> None:
        """Count one."""
        self.documents += 1
        self.empty += not prediction["labels"]
        self.labels.update(prediction["labels"])
        if "review" in prediction:
            self.flagged = (self.flagged or 0) + prediction["review"]

    def merge(self, other: Self) -> None:
        """Count all that another has counted."""
        self.documents += other.documents
        self.empty += other.empty
        self.labels.update(other.labels)
        self.cut.update(other.cut)
        if other.flagged is not None:
            self.flagged = (self.flagged or 0) + other.flagged


class LabelledChunk(NamedTuple):
    """What becomes of a chunk."""

    documents: int
    block: Block
    summary: PredictionSummary
    drift: Measured | None


class Task(NamedTuple):
    """What to label with, and what to write."""

    source: Run | Export
    config: Config
    format_: str
    columns: Columns

    def chunks(self, documents: Iterable[Document]) -> Iterator[list[Document]]:
        """Group documents for a `Labeller`."""
        if self.config.explain:
            return chunked(documents, _EXPLAINED_AT_ONCE)
        return in_chunks(documents, len(self.columns.labels))


class Labeller:
    """Turns chunks of documents into blocks of the output."""

    def __init__(self, bundle: Bundle, task: Task) -> None:
        self._classifier, self._config = Classifier(bundle.model), task.config
        self._encode, self._drift = encoder(task.format_, task.columns), DriftMonitor(bundle)

    def __call__(self, documents: list[Document]) -> LabelledChunk:
        """Label one chunk."""
        texts = [document.text for document in documents]
        self._classifier.model.check_cells(documents)
        scores = self._classifier.model.scores(texts)
        found = answers(self._classifier, documents, scores, self._config)
        summary = PredictionSummary()
        summary.cut = self._classifier.model.count_cut(texts)
        for answer in found:
            summary.add(answer.prediction)
        drift = self._drift.measure(texts, scores)
        return LabelledChunk(len(documents), self._encode(found), summary, drift)


def label_all(
    chunks: Iterator[list[Document]], bundle: Bundle, task: Task
) -> Iterator[LabelledChunk]:
    """Label a chunk on each core while the next are read. A lone chunk is shared among them."""
    first, cores = list(islice(chunks, 2)), bundle.model.cores
    if len(first) > 1:
        bundle = replace(bundle, model=replace(bundle.model, cores=1))
    return in_parallel(Labeller(bundle, task), chain(first, chunks), cores)


def answers(
    classifier: Classifier, documents: list[Document], scores: Scores, config: Config
) -> list[Answer]:
    """Choose the labels of documents that have been scored, as the keys ask."""
    rule = classifier.model.rule.for_request(config.top_k)
    explained_by = classifier.log_odds if config.explain else None
    predictions = classifier.describe(documents, scores, rule, explained_by)
    table = (
        classifier.score_table(scores) if len(classifier.labels) <= FEW_LABELS else scores.values
    )
    return list(map(Answer, documents, predictions, table))


def label_on_cluster(
    cluster: "Cluster", groups: list[FileGroup], bundle: Bundle, task: Task
) -> AbstractContextManager[Iterator[LabelledChunk | Findings]]:
    """Stream each group's chunks, labelled, and after them what reading the group showed."""
    from textclf.system.ray.streaming import stream

    cluster.check_shared(task.source.folder, groups[0].files[0])
    share = cluster.share(
        may_use_gpu=any(member.can_use_gpu for member in bundle.model.members.values())
    )
    task = task._replace(config=task.config.with_keys(share.keys))
    sources = [partial(_read, group, task) for group in groups]
    return stream(sources, partial(_worker, task, bundle.file_hashes), share)


def _read(group: FileGroup, task: Task) -> Iterator[list[Document] | Findings]:
    findings = Findings()
    yield from task.chunks(group.rows_on_worker(findings, task.config.keep_columns))
    yield findings


def _worker(
    task: Task, file_hashes: str
) -> Callable[[list[Document] | Findings], LabelledChunk | Findings]:
    bundle = open_bundle(task.source, task.config)
    if bundle.file_hashes != file_hashes:
        raise StorageError(
            f"A worker found another model at {task.source.folder}. Run the command again once "
            "nothing is writing to it."
        )
    label = Labeller(bundle, task)
    return lambda item: item if isinstance(item, Findings) else label(item)
