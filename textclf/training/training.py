"""From a corpus or its shards to a finished run folder."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from textclf.config import Config
from textclf.errors import Unreachable, WorkerLost
from textclf.members.base import TrainingJob, WarmStart
from textclf.runs.finding import HOME, new_folder
from textclf.runs.run import Run
from textclf.runs.settings import RunSettings, ShardsUsed
from textclf.scoring.policy import Policy
from textclf.shards.cache import prepare
from textclf.shards.folder import Shards
from textclf.system import console, process, ray
from textclf.system.cluster import Workers
from textclf.system.invocation import command_for
from textclf.system.permissions import no_more_readable_than
from textclf.system.stopwatch import Stopwatch
from textclf.system.storage import user_path
from textclf.training.adapting import adapted, corpus_size, suits_folds
from textclf.training.continuing import Parent
from textclf.training.finishing import finish
from textclf.training.members import prepare_members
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


class Start(NamedTuple):
    """What a run trains on, once its folder and its shards are locked."""

    run: Run
    config: Config
    shards: Shards
    settings: RunSettings
    warm_starts: Mapping[str, WarmStart] = {}

    def job(self, stopwatch: Stopwatch, workers: Workers | None = None) -> TrainingJob:
        """Return what the run's trainers are given, which any Ray cluster must be able to use."""
        if cluster := ray.current():
            cluster.check_shared(self.shards.folder, self.run.folder)
        places = str(self.run.folder), self.run.checkpoints, self.run.tensorboard
        policy = Policy.of(self.config.threshold, self.shards.labels, self.settings.kept_policy)
        return TrainingJob(self.config, self.shards, *places, stopwatch, workers, policy=policy)


def train(
    config: Config, source: ShardSource = prepare, workers: Workers | None = None
) -> TrainingResult:
    """Start, resume or extend a run, and finish it. `source` finds or makes a new run's shards."""
    stopwatch = Stopwatch()
    prepare_members(config)
    cluster = ray.current()
    with ExitStack() as locks:
        run = resumed = None
        if workers and "split.folds" not in config.given():
            config = config.overruled({"split.folds": None})  # They take one process.
        if config.run:
            run = Run(user_path(config.run))
            locks.enter_context(run.lock())
            resumed = resumption(
                run, config, None if cluster else workers.workers if workers else 1
            )
        with stopwatch.stage("shards"):
            if run and resumed:
                start = _resume(run, resumed, config, locks)
            else:
                start = begin(run, config, source, locks)
        job, names = start.job(stopwatch, workers), start.config.model.member_names
        # With folds, the cluster's workers take one fold each instead.
        job = replace(job, spreads_epochs=not start.config.split.has_folds)
        jobs = {name: replace(job, warm_start=start.warm_starts.get(name)) for name in names}
        with saying_how_to_resume(start.run):
            metrics = finish(start.run, start.settings, job, jobs)
    return TrainingResult(start.run.folder, metrics.stored())


def begin(run: Run | None, config: Config, source: ShardSource, locks: ExitStack) -> Start:
    """Prepare a new run, in a new folder under outputs/ unless one is given."""
    parent = Parent(config) if config.train.start_from else None
    own_config, config = config, parent.passed_on(config) if parent else config
    shards = source(config)
    if parent:
        shards = parent.shards(shards, own_config)
    is_fresh = not parent or parent.gives_only_documents(shards)
    config = own_config if is_fresh else config
    _hold(shards, run, locks)
    config.split.check_folds(shards.manifest.settings.split.by)
    kept_policy = parent.policy.passed_on(config.layers.typed, shards.labels) if parent else None
    Policy.of(config.threshold, shards.labels, kept_policy)  # so that a mistake makes no folder
    for sentence in kept_policy.sentences() if kept_policy else ():
        console.say(f"Kept from the earlier model's decision rule: {sentence}")
    # An earlier model may have learnt the documents that further folds would hold out.
    config = adapted(config, corpus_size(shards), {}, suits_folds(shards) and is_fresh)
    if run:
        discard_stale_members(run, config, shards)
    else:
        point_out_unfinished(config, shards)
        run = Run(new_folder(shards.manifest.settings.corpus_name))
        locks.enter_context(run.lock())
    settings = RunSettings(
        config=config.model_dump(),
        shards=ShardsUsed.of(shards, is_continued=parent is not None),
        typed=sorted(config.layers.typed),
        kept_policy=kept_policy,
        notes=parent.notes(shards) if parent else [],
    )
    for note in settings.notes:
        console.warn(note)
    run.write_settings(settings)
    if parent and parent.warm_starts(shards) and parent.learnt is not None:
        run.write_inherited_texts(parent.learnt)
    return Start(run, config, shards, settings, parent.warm_starts(shards) if parent else {})


def _hold(shards: Shards, run: Run | None, locks: ExitStack) -> None:
    """Keep the shards from being replaced, and the run no more readable than they are."""
    locks.enter_context(shards.in_use())
    locks.enter_context(no_more_readable_than(shards.text_files(), run.folder if run else HOME))


def _resume(run: Run, resumed: Resumption, config: Config, locks: ExitStack) -> Start:
    """Prepare to carry on from a checkpoint."""
    config = resumed.passed_on(config)
    shards = resumed.shards(config)
    _hold(shards, run, locks)
    config = adapted(config, corpus_size(shards), resumed.settings.keys, suits_folds(shards))
    resumed.check(config, shards)
    settings = resumed.settings.model_copy(update={"config": config.model_dump()})
    needs_parent = config.train.start_from and config.refits  # Those start from its weights too.
    warm_starts = Parent(config).warm_starts(shards) if needs_parent else {}
    return Start(run, config, shards, settings, warm_starts)


@contextmanager
def saying_how_to_resume(run: Run, command: str = "train") -> Iterator[None]:
    """Add what to type to a stop, and to a fault that can be put right."""
    try:
        yield
    except (KeyboardInterrupt, OSError, Unreachable, WorkerLost) as error:
        if process.is_ours():
            error.add_note(f"To carry on, type:\n  {command_for(run.folder, command)}")
        raise
