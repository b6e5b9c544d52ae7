"""Train the members, and find out on held-out documents which of them are worth keeping."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

from textclf.evaluation.scoreboard import Part, Scoreboard
from textclf.members.base import TrainingJob
from textclf.model.model import Model
from textclf.scoring.bootstrap import Interval, forecast
from textclf.scoring.metrics import Metrics, measure
from textclf.shards.folder import NOT_TEST
from textclf.training.calibration import Calibrator
from textclf.training.folds import Jobs, out_of_fold_logits
from textclf.training.members import Trained, train_members, trains_in_epochs, validation_logits


@dataclass(frozen=True)
class Judgement:
    """The members as trained on the training part, and what became of them."""

    job: TrainingJob
    trained: Trained
    first: Calibrator  # with every member's logits for the validation part
    final: Calibrator  # with the out-of-fold logits of those that went on, or else `first`
    kept: list[str]

    def scores(self) -> Metrics:
        """Return the model's held-out scores, and do no more work than those take."""
        with self.final.fitted(self.kept) as (_, outcome):
            return measure(outcome)

    def model(self) -> tuple[Model, Part, Interval]:
        """Return the model, its held-out scores beside each member's, and the F1 to expect."""
        shards, untuned = self.job.shards.for_folds(), self.final.untuned(self.kept)
        with self.final.fitted(self.kept) as (model, outcome):
            board = Scoreboard(outcome, untuned=untuned)
            board.add_rule(model, outcome)
        alone, is_valid = {}, shards.is_valid(*self.final.parts)
        for name in self.trained.members if len(self.trained.members) > 1 else ():
            went_on = name in self.final.logits
            calibrator = self.final if went_on else self.first
            with calibrator.fitted([name]) as (alone[name], outcome):
                board.add_rival(name, outcome, calibrator.untuned([name]), is_valid | went_on)
        part = board.part(shards.documents(*self.final.parts))
        return replace(model, alone=alone), part, forecast(untuned)["micro_f1"]


@contextmanager
def judged(job: TrainingJob, jobs: Jobs) -> Iterator[Judgement]:
    """Train each member by its own among `jobs`. The logits are there until the block ends.

    A member that trains in epochs is slow, so it goes on to further folds only if it has helped on
    the first.
    """
    trained, stage = train_members(jobs), job.stopwatch.stage
    members = {name: result.member for name, result in trained.members.items()}
    with ExitStack() as stack:
        with stage("calibration"):
            logits = {
                name: stack.enter_context(validation_logits(result, job.shards))
                for name, result in trained.members.items()
            }
            first = final = Calibrator(members, logits, ("valid",), job)
        if job.config.split.has_folds:
            with stage("folds"):
                going_on = first.useful(list(filter(trains_in_epochs, jobs)))
                folded = out_of_fold_logits({n: jobs[n] for n in going_on}, trained.members, logits)
                logits = {name: stack.enter_context(scores) for name, scores in folded.items()}
                final = Calibrator(members, logits, NOT_TEST, job)
        with stage("calibration"):
            kept = final.useful(sorted(logits, key=trains_in_epochs, reverse=True))
        yield Judgement(job, trained, first, final, kept)
