"""Likely label errors in a whole corpus, each document scored by a model that never saw it."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from textclf.config import Config, Layers
from textclf.evaluation.suggestion_files import Suggestion
from textclf.members.base import TrainingJob
from textclf.model.model import Model
from textclf.runs.run import Run
from textclf.scoring.blend import blended
from textclf.scoring.outcome import Outcome
from textclf.scoring.review import review
from textclf.scoring.scores import Scores
from textclf.shards.folder import NOT_TEST, Shards
from textclf.system import console
from textclf.system.stopwatch import Stopwatch
from textclf.training.judging import judged
from textclf.training.recipes import recipe_keys

_FOLDS = 5


def likely_errors(run: Run, shards: Shards, model: Model, config: Config) -> list[Suggestion]:
    """List the likeliest first. Each keeps its given labels, and its reason says what to check."""
    with held_out_outcome(run, shards, model, config) as outcome:
        cases = review(outcome, config.suggest.count).suspects
    rows = {case.row for case in cases}
    everything = shards.documents(*NOT_TEST)
    documents = {row: document for row, document in enumerate(everything) if row in rows}
    suggestions = []
    for case in cases:
        document, verb = documents[case.row], "remove" if case.is_given else "add"
        reason = f"{verb} {shards.labels[case.label]}? It scores {case.score:.2f}"
        if model.is_single_label and not case.is_given:
            reason = f"{shards.labels[case.label]} instead? It scores {case.score:.2f}"
        suggestions.append(Suggestion(document.id, document.text, list(document.labels), reason))
    return suggestions


@contextmanager
def held_out_outcome(run: Run, shards: Shards, model: Model, config: Config) -> Iterator[Outcome]:
    """Yield the outcome on the training and validation parts.

    A run with folds has such scores. For any other, the linear member is cross-validated. The test
    part is left alone: mending only the errors that a model sees there would flatter that model.
    """
    with ExitStack() as stack:
        held_out = run.held_out()
        if held_out and held_out.parts == NOT_TEST and not shards.manifest.summary.suggested:
            logits = {
                n: stack.enter_context(s) for n, s in held_out.logits(shards, NOT_TEST).items()
            }
            scores = stack.enter_context(blended(model.blend, logits))
        else:
            everything = replace(shards, folds_suggested=True)
            model, scores = stack.enter_context(_cross_validated(everything, config))
        yield Outcome.of(scores, shards.truth(*NOT_TEST).matrix, model.rule)


@contextmanager
def _cross_validated(shards: Shards, config: Config) -> Iterator[tuple[Model, Scores]]:
    console.say(f"To score every document unseen, the linear member is trained in {_FOLDS} folds.")
    keys = {"split.folds": _FOLDS, "threads": config.threads}
    linear = Layers(recipe=recipe_keys("linear"), command_line=keys).compose()
    with tempfile.TemporaryDirectory(prefix="textclf-") as home:
        scratch = Run(Path(home))
        job = TrainingJob(
            linear, shards, home, scratch.checkpoints, scratch.tensorboard, Stopwatch()
        )
        with (
            judged(job, dict.fromkeys(linear.model.member_names, job)) as judgement,
            judgement.final.fitted(judgement.kept) as (model, outcome),
        ):
            yield model, outcome.scores
