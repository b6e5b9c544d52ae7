"""From a corpus or its shards to a finished run folder."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from textclf.config import Config
from textclf.errors import WorkerLost
from textclf.members.base import TrainingJob
from textclf.runs.finding import new_folder
from textclf.runs.run import Run
from textclf.runs.settings import RunSettings, ShardsUsed
from textclf.shards.cache import prepare
from textclf.shards.folder import Shards
from textclf.system import console, process
from textclf.system.cluster import Workers
from textclf.system.invocation import train_command
from textclf.system.stopwatch import Stopwatch
from textclf.system.storage import user_path
from textclf.training.adapting import adapted, corpus_size
from textclf.training.continuing import Parent
from textclf.training.finishing import finish
from textclf.training.members import prepare_members, train_members
from textclf.training.resuming import (
    Resumption,
    discard_stale_members,
    point_out_unfinished,
    resumption,
)

ShardSource = Callable[[Config], Shards]


class TrainingResult(NamedTuple):
    """A finished run."""

    folder: Path
    metrics: dict[str, Any]  # as its metrics.json has them


class _Start(NamedTuple):
    """What a run trains on, once its folder and its shards are locked."""

    run: Run
    config: Config
    shards: Shards
    settings: RunSettings
    parent: Parent | None = None


def train(
    config: Config, source: ShardSource = prepare, workers: Workers | None = None
) -> TrainingResult:
    """Start, resume or extend a run, and finish it. `source` finds or makes a new run's shards."""
    stopwatch = Stopwatch()
    prepare_members(config)
    with ExitStack() as locks:
        run = resumed = None
        if config.run:
            run = Run(user_path(config.run))
            locks.enter_context(run.lock())
            resumed = resumption(run, config, workers.workers if workers else 1)
        with stopwatch.stage("shards"):
            if run and resumed:
                start = _resume(run, resumed, config, locks)
            else:
                start = _begin(run, config, source, locks)
        run = start.run
        job = TrainingJob(
            start.config,
            start.shards,
            str(run.folder),
            run.checkpoints,
            run.tensorboard,
            stopwatch,
            workers,
        )
        with _saying_how_to_resume(run):
            trained = train_members(job, start.parent.warm_starts if start.parent else {})
            metrics = finish(run, start.settings, job, trained)
    return TrainingResult(run.folder, metrics.stored())


def _begin(run: Run | None, config: Config, source: ShardSource, locks: ExitStack) -> _Start:
    """Prepare a new run, in a new folder under outputs/ unless one is given."""
    parent = Parent(config) if config.train.start_from else None
    if parent:
        config = parent.passed_on(config)
    shards = source(config)
    locks.enter_context(shards.in_use())
    config = adapted(config, corpus_size(shards), {})
    if run:
        discard_stale_members(run, config, shards)
    else:
        point_out_unfinished(config, shards)
        run = Run(new_folder(shards.manifest.settings.corpus_name))
        locks.enter_context(run.lock())
    settings = RunSettings(
        config=config.model_dump(),
        shards=ShardsUsed.of(shards, is_continued=parent is not None),
        notes=parent.notes(shards) if parent else [],
    )
    for note in settings.notes:
        console.warn(note)
    run.write_settings(settings)
    return _Start(run, config, shards, settings, parent)


def _resume(run: Run, resumed: Resumption, config: Config, locks: ExitStack) -> _Start:
    """Prepare to carry on from a checkpoint."""
    config = resumed.passed_on(config)
    shards = resumed.shards(config)
    locks.enter_context(shards.in_use())
    config = adapted(config, corpus_size(shards), resumed.settings.keys)
    resumed.check(config, shards)
    settings = resumed.settings.model_copy(update={"config": config.model_dump()})
    return _Start(run, config, shards, settings)


@contextmanager
def _saying_how_to_resume(run: Run) -> Iterator[None]:
    try:
        yield
    except (KeyboardInterrupt, OSError, WorkerLost) as error:
        if process.is_ours():
            error.add_note(f"To carry on, type:\n  {train_command(run.folder)}")
        raise
