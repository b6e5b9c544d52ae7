"""Label batches of documents for `predict`, in this process or on a Ray cluster's workers."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from textclf.config import Config
from textclf.corpus.documents import Documents
from textclf.corpus.file_group import FileGroup, Findings
from textclf.errors import StorageError
from textclf.members.base import most_rows
from textclf.model.answers import Answers
from textclf.model.bundle import Bundle
from textclf.model.drift import DriftMeasures, DriftMonitor
from textclf.model.model import Model
from textclf.model.prediction_files import Block, OutputColumns, encoder
from textclf.runs.finding import open_bundle
from textclf.runs.stored_model import StoredModel
from textclf.text.texts import PIECE_BYTES, rebatch

if TYPE_CHECKING:
    from textclf.system.ray.cluster import Cluster
_EXPLAINED_AT_ONCE = 64  # documents, each of which takes long
_IDS_KEPT = 10


class PredictionSummary:
    """Counts predictions as they are written."""

    def __init__(self, where: str = "") -> None:
        self.where = where  # as in " into FILE, as CSV"
        self.documents = self.empty = 0
        self.flagged: int | None = None  # if the rule flags any
        self.unfamiliar = 0
        self.first_unfamiliar: list[str] = []  # their ids
        self.labels: Counter[str] = Counter()
        self.cut: Counter[str] = Counter()  # the texts that each member did not read whole

    @classmethod
    def of(cls, answers: Answers) -> Self:
        """Count one batch."""
        summary, chosen, names = cls(), answers.chosen, answers.model.answer_labels
        summary.documents, summary.empty = (
            chosen.documents,
            int((np.diff(chosen.offsets) == 0).sum()),
        )
        summary.labels.update(map(names.__getitem__, chosen.labels.tolist()))
        summary.flagged = None if answers.review is None else int(answers.review.sum())
        unfamiliar = np.flatnonzero(answers.unfamiliar)
        summary.unfamiliar = len(unfamiliar)
        summary.first_unfamiliar = list(answers.documents.ids[unfamiliar[:_IDS_KEPT]])
        summary.cut = answers.model.count_cut(answers.documents.texts)
        return summary

    def merge(self, other: Self) -> None:
        """Count all that another has counted."""
        self.documents += other.documents
        self.empty += other.empty
        self.unfamiliar += other.unfamiliar
        self.first_unfamiliar = [*self.first_unfamiliar, *other.first_unfamiliar][:_IDS_KEPT]
        self.labels.update(other.labels)
        self.cut.update(other.cut)
        if other.flagged is not None:
            self.flagged = (self.flagged or 0) + other.flagged


class LabelledBlock(NamedTuple):
    """A block of the output, with what its documents add to the closing notes."""

    block: Block
    summary: PredictionSummary
    drift: DriftMeasures | None


class LabellingJob(NamedTuple):
    """What to label with, and what to write."""

    source: StoredModel
    config: Config
    format_: str
    columns: OutputColumns

    def pieces(self, batches: Iterable[Documents]) -> Iterator[Documents]:
        """Group documents for a `Labeller`. The reader of a Ray cluster has no model to ask."""
        rows = _EXPLAINED_AT_ONCE if self.config.explain else most_rows(len(self.columns.labels))
        return rebatch(batches, PIECE_BYTES, rows)


class Labeller:
    """Turns documents into blocks of the output."""

    def __init__(self, bundle: Bundle, task: LabellingJob) -> None:
        self._config, self._drift = task.config, DriftMonitor(bundle)
        self._encode = encoder(task.format_, task.columns)

    def __call__(self, model: Model, documents: Documents) -> LabelledBlock:
        """Label one piece."""
        answers = answer(model, documents, self._config)
        drift = self._drift.measure(documents.texts, answers.scores)
        return LabelledBlock(self._encode(answers), PredictionSummary.of(answers), drift)


def answer(model: Model, documents: Documents, config: Config) -> Answers:
    """Score documents, and choose their labels as the keys ask."""
    rule, explained_by = (
        model.rule.for_request(config.top_k),
        model.log_odds if config.explain else None,
    )
    return Answers(model, documents, model.score_documents(documents), rule, explained_by)


def label_on_cluster(
    cluster: "Cluster", groups: list[FileGroup], bundle: Bundle, task: LabellingJob
) -> AbstractContextManager[Iterator[LabelledBlock | Findings]]:
    """Stream each group's documents, labelled, and after them what reading the group showed."""
    from textclf.system.ray.streaming import stream

    cluster.check_shared(task.source.folder, groups[0].files[0])
    share = cluster.share(
        may_use_gpu=any(member.can_use_gpu for member in bundle.model.members.values())
    )
    task = task._replace(config=task.config.with_keys(share.keys))
    sources = [partial(_read, group, task) for group in groups]
    return stream(sources, partial(_worker, task, bundle.file_hashes), share)


def _read(group: FileGroup, task: LabellingJob) -> Iterator[Documents | Findings]:
    findings = Findings()
    yield from task.pieces(group.read_on_worker(findings, task.config.keep_columns))
    yield findings


def _worker(
    task: LabellingJob, file_hashes: str
) -> Callable[[Documents | Findings], LabelledBlock | Findings]:
    bundle = open_bundle(task.source, task.config)
    if bundle.file_hashes != file_hashes:
        raise StorageError(
            f"A worker found another model at {task.source.folder}. Run the command again once "
            "nothing is writing to it."
        )
    bundle.model.prepare()
    label = partial(Labeller(bundle, task), bundle.model)
    return lambda item: item if isinstance(item, Findings) else label(item)
