"""Keep learning from the decisions, in a thread of its own, and say what is worth doing next."""

import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from textclf.config import Config
from textclf.errors import Damaged, TextclfError
from textclf.evaluation.suggestions import Candidates, choose
from textclf.labelling.project import Project
from textclf.labelling.proposals import (
    ENCODER,
    FEWEST_FOR_FOLDS,
    Proposer,
    fitting,
    recipe_has_encoder,
)
from textclf.members.descriptions import label_texts
from textclf.model.model import Model
from textclf.scoring.scores import Scores, label_matrix
from textclf.system import log
from textclf.system.machine import usable_cores
from textclf.system.records import Record, StoredRecord
from textclf.training.ensemble import Ensemble
from textclf.training.first_model import FEWEST_TEXTS, MOST_LABELS, guess_model
from textclf.training.label_errors import find_doubts

_FEWEST_TO_LEARN = 8  # documents that people have labelled
_MOST_SCORED, _MOST_SCORED_BYTES = 4000, 1_000_000  # after each training, to choose among
_KEPT_LABELS = 60  # of each of those
_QUEUED = 30  # documents, which is more than anyone labels during one training
# This share of the order is left to be drawn at random. Otherwise only easy ones would be left.
_RESERVED_SHARE, _MOST_RESERVED = 0.25, 500
_LEAST_DISAGREEMENT = 0.5


class Point(Record):
    """The model's micro-F1 on the documents that were drawn at random, with its 95% interval."""

    labelled: int  # documents, when it was measured
    measured_on: int
    micro_f1: float
    low: float
    high: float


class _History(StoredRecord):
    """The content of the hidden file beside the decisions."""

    format_version: int = 1
    points: list[Point]


class Pick(NamedTuple):
    """A document that is worth a look."""

    row: int
    reason: str


@dataclass(frozen=True)
class Advice:
    """What the newest model makes of the documents."""

    proposer: Proposer | None = None
    scores: Scores | None = None  # of the learner's sample
    labelled: int = 0  # how many of people's documents it has learnt
    hard: Sequence[Pick] = ()  # those that would teach it most
    doubtful: Sequence[Pick] = ()  # of a language model's
    errors: Sequence[Pick] | None = None  # likely ones among people's, once they are asked for


class Learner:
    """Its `advice` is replaced whole after each training, so any thread may read it."""

    def __init__(self, project: Project, config: Config) -> None:
        self._project = project
        self._first: Model | None = None
        self._config = config.with_keys({"threads": config.threads or max(usable_cores() - 1, 1)})
        self._has_encoder, self._is_stopping = False, threading.Event()
        self.advice, self.status, self.note, self.wants_errors = Advice(), "starting", "", False
        rows = np.array(
            [row for row in project.order.tolist() if project.labels_of(row) is None], int
        )
        fits = np.cumsum(project.documents.sizes[rows]) <= _MOST_SCORED_BYTES
        self._rows = rows[: np.clip(fits.sum(), FEWEST_TEXTS, _MOST_SCORED)]
        self._places = {row: place for place, row in enumerate(self._rows.tolist())}
        self._sample = project.documents[self._rows]
        self.history: list[Point] = []
        with suppress(Damaged):
            points = _History.read(project.file.sidecar("scores.json")).points
            self.history = [own for own in points if own.labelled <= project.tally.labelled]

    def scores_of(self, row: int) -> dict[str, float]:
        """Return a document's likeliest labels with their scores, the highest first."""
        advice, place = self.advice, self._places.get(row)
        if not advice.proposer:
            return {}
        if advice.scores is None or place is None:
            scores = advice.proposer.scores(self._project.documents.texts[row : row + 1])
        else:
            scores = advice.scores[place : place + 1]
        [slots], names = scores.top(_KEPT_LABELS), advice.proposer.labels
        return {names[scores.all_labels[0, slot]]: float(scores.values[0, slot]) for slot in slots}

    @contextmanager
    def in_background(self) -> Iterator[None]:
        """Learn after every change, until the block ends."""
        thread = threading.Thread(target=self._keep_learning, daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._is_stopping.set()
            self._project.changed.set()
            thread.join()

    def _keep_learning(self) -> None:
        with log.reporting_to(_Interrupting(self._is_stopping)), suppress(_Interrupted):
            self._attempt(self.guess, "making a first model")
            while self._project.changed.wait() and not self._is_stopping.is_set():
                self._project.changed.clear()
                self._attempt(self.learn, "training")

    def _attempt(self, work: Callable[[], None], status: str) -> None:
        """Do some work. If it fails, the page says why and keeps the earlier model."""
        self.status = status
        try:
            work()
            self.note = ""
        except (TextclfError, OSError) as error:
            self.note = f"The model could not be trained. {error}"
        self.status = status if self._project.changed.is_set() else "ready"

    def guess(self) -> None:
        """Make the first model, if the labels are described."""
        descriptions, texts = self._project.descriptions, self._sample.texts
        self._has_encoder = recipe_has_encoder(self._config)
        is_possible = 1 < len(descriptions) <= MOST_LABELS and len(texts) >= FEWEST_TEXTS
        if self._config.labels.descriptions and is_possible:
            labels = sorted(descriptions)
            self._first = guess_model(
                self._config, labels, label_texts(labels, descriptions), texts
            )
            self._has_encoder = ENCODER in self._first.members
            self._advise(Proposer(self._first), 0)

    def learn(self, without: Collection[int] = ()) -> None:
        """Train on the decisions so far, less some rows, and advise anew."""
        documents = self._project.training_documents(without)
        labelled = documents[documents.is_labelled]
        if len(labelled) < _FEWEST_TO_LEARN or not any(labelled.labels.values):
            if documents.is_model_labelled.any() and self._first:
                self._advise(Proposer(self._first), 0)
            return
        with fitting(documents, self._project.layout, self._config, self._has_encoder) as ensemble:
            refitted = ensemble.refit_members(ensemble.kept).refitted
            model = ensemble.calibration.tune(ensemble.kept).bundle.model
            proposer = Proposer(self._first, model.with_members(refitted), len(documents))
            self._advise(proposer, len(labelled))
            self._measure(ensemble, len(labelled))
            if self.wants_errors:
                ids = ensemble.dataset.ids()
                errors = [Pick(int(ids[own.row]), own.reason) for own in find_doubts(ensemble)]
                self.advice = replace(self.advice, errors=errors)

    def _advise(self, proposer: Proposer, labelled: int) -> None:
        """Score the sample, and list what to label and what to check."""
        scores = proposer.scores(self._sample.texts).best(_KEPT_LABELS) if self._places else None
        hard = list(self._hard(proposer, scores)) if scores and proposer.trained else []
        doubtful = list(self._doubtful(proposer, scores)) if scores else []
        self.advice = Advice(proposer, scores, labelled, hard, doubtful, self.advice.errors)

    def _hard(self, proposer: Proposer, scores: Scores) -> Iterator[Pick]:
        project, uses = self._project, self._project.tally.examples
        examples = np.array([uses[name] for name in proposer.labels])
        reserved = min(int(_RESERVED_SHARE * len(self._rows)), _MOST_RESERVED)
        with project.lock:
            places = np.array(
                [
                    n
                    for row, n in self._places.items()
                    if n >= reserved and project.labels_of(row) is None
                ],
                int,
            )
        if len(places):
            candidates = Candidates.of(self._sample[places], scores[places], examples)
            candidates = candidates.with_luck(np.random.default_rng(uses.total()))
            for chosen in choose(candidates, examples, _QUEUED):
                yield Pick(
                    int(self._rows[places[chosen]]), candidates.reason(chosen, proposer.labels)
                )

    def _doubtful(self, proposer: Proposer, scores: Scores) -> Iterator[Pick]:
        """Yield a language model's documents, from those whose labels the model doubts most."""
        with self._project.lock:
            answers = {row: self._project.answer_of(row) for row in self._places}
            rows = [
                r
                for r, own in answers.items()
                if own is not None and self._project.labels_of(r) is None
            ]
        if not rows:
            return
        own = scores[np.array([self._places[row] for row in rows])]
        given = label_matrix((answers[row] or () for row in rows), proposer.labels)[0]
        gaps = abs(own.values - own.marks(given))
        for place in np.argsort(-(gaps**2).sum(axis=1), kind="stable"):
            slot = gaps[place].argmax()
            if gaps[place, slot] >= _LEAST_DISAGREEMENT:
                name, score = proposer.labels[own.all_labels[place, slot]], own.values[place, slot]
                yield Pick(
                    rows[place], f"A language model labelled this, and {name} scores {score:.2f}"
                )

    def _measure(self, ensemble: Ensemble, labelled: int) -> None:
        """Add a point to the history, if enough documents were drawn at random."""
        held_out = ensemble.calibration.documents
        if len(held_out) < FEWEST_FOR_FOLDS or held_out.is_suggested.any():
            return
        score, ends = ensemble.calibration.untuned_micro_f1(ensemble.kept)
        point = Point(labelled=labelled, measured_on=len(held_out), micro_f1=score, **ends)
        self.history = [*(own for own in self.history if own.labelled < labelled), point]
        _History(points=self.history).write(self._project.file.sidecar("scores.json"))


class _Interrupted(BaseException):
    """The page has been stopped."""


class _Interrupting(log.Reporter):
    """Shows nothing, and ends the work at its next report once an event is set."""

    def __init__(self, is_stopping: threading.Event) -> None:
        self._is_stopping = is_stopping

    def info(self, message: str) -> None:
        self._check(0)

    def warn(self, message: str) -> None:
        self._check(0)

    def progress(
        self, title: str, total: int | None, unit: str
    ) -> AbstractContextManager[log.Advance]:
        return nullcontext(self._check)

    def _check(self, count: int) -> None:
        if self._is_stopping.is_set():
            raise _Interrupted
