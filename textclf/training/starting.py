"""Open a run's folder and its shards, and settle its plan: for a new run, or for a stopped one."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import NamedTuple

from textclf.config import Config, Keys, nest
from textclf.corpus.label_files import read_descriptions
from textclf.datasets.dataset import Dataset
from textclf.datasets.shards import Shards
from textclf.datasets.summary import ONLY_IN_TEST
from textclf.errors import Unreachable, WorkerLost
from textclf.members import trainers
from textclf.runs.finding import HOME, new_folder
from textclf.runs.run import Run
from textclf.runs.settings import RunSettings, ShardsUsed
from textclf.runs.side_files import hash_side_files, side_files
from textclf.scoring.policy import Policy
from textclf.system import log, process, ray
from textclf.system.installation import command_for
from textclf.system.permissions import no_more_readable_than
from textclf.training.column_notes import giveaway_notes, reading_notes
from textclf.training.continuing import EarlierRun
from textclf.training.plan import Plan, choose_run_keys, teaching_notes, token_notes
from textclf.training.resuming import StoppedRun, discard_stale_members, point_out_unfinished
from textclf.training.slips import check_slips

_LABELS_NAMED = 5

ShardSource = Callable[[Config], Shards]


class Start(NamedTuple):
    """A run that is ready to be trained, with its folder and its shards locked."""

    plan: Plan
    dataset: Dataset
    run: Run


def start_new(
    run: Run | None, config: Config, source: ShardSource, locks: ExitStack, may_fold: bool = True
) -> Start:
    """Prepare a new run, in a new folder under outputs/ unless one is given."""
    earlier = EarlierRun(config) if config.train.start_from else None
    inherited = earlier.inherited_keys(config) if earlier else {}
    shards = _join_shards(earlier, source, config, inherited) if earlier else source(config)
    check_slips(config, shards)
    shards = with_described(shards, config)
    is_fresh = not earlier or earlier.gives_only_documents(shards)
    dataset = _hold(shards, run, config, locks)
    config.split.check_folds(shards.manifest.settings.split.by)
    kept_policy = earlier.policy.inherit(config.typed, shards.labels) if earlier else None
    policy = Policy.of(config.threshold, shards.labels, shards.manifest.relabelling, kept_policy)
    for sentence in kept_policy.sentences() if kept_policy else ():
        log.info(f"Kept from the earlier model's decision rule: {sentence}")
    # An earlier model may have learnt the documents that further folds would hold out.
    keys = choose_run_keys(config, dataset, {} if is_fresh else inherited, may_fold and is_fresh)
    if run:
        discard_stale_members(run, keys, shards)
    else:
        point_out_unfinished(keys, shards)
        run = Run(new_folder(shards.manifest.settings.corpus_name))
        locks.enter_context(run.lock())
    notes = earlier.notes(shards) if earlier else []
    notes += [*reading_notes(dataset), *giveaway_notes(dataset), *teaching_notes(keys)]
    if shards.described:
        notes.append(
            f"{len(shards.described):,} labels have a description and no example, so only a text "
            f"that fits it well gets one: {log.some(shards.described, _LABELS_NAMED)}."
        )
    # Beside other members the network may be dropped, so its warnings wait for the end.
    if all(trainer.reads_tokens for trainer in trainers(keys).values()):
        notes += token_notes(keys, shards)
    settings = RunSettings(
        config=nest(keys),
        shards=ShardsUsed.of(shards, is_continued=earlier is not None),
        typed=sorted(config.typed),
        side_files=hash_side_files(keys),
        kept_policy=kept_policy,
        notes=notes,
    )
    for note in settings.notes:
        log.warn(note)
    run.write_settings(settings)
    warm_starts = earlier.warm_starts(shards) if earlier else {}
    if earlier and warm_starts and earlier.learnt is not None:
        run.write_inherited_texts(earlier.learnt)
    plan = Plan.of(settings, policy, shards.manifest.summary.unlabelled, warm_starts)
    return _check_cluster_access(plan, dataset, run)


def start_again(run: Run, stopped: StoppedRun, config: Config, locks: ExitStack) -> Start:
    """Prepare to carry on from a checkpoint."""
    shards, keys = stopped.shards(config), stopped.keys(config)
    dataset = _hold(shards, run, config, locks)
    stopped.check(keys, shards)
    relabelling, kept = shards.manifest.relabelling, stopped.settings.kept_policy
    policy = Policy.of(config.threshold, shards.labels, relabelling, kept)
    plan = Plan.of(stopped.settings.with_keys(keys), policy, shards.manifest.summary.unlabelled)
    if config.train.start_from and plan.refits:  # Further fits start from its weights too.
        plan = replace(plan, warm_starts=EarlierRun(config).warm_starts(shards))
    return _check_cluster_access(plan, dataset, run)


def _join_shards(
    earlier: EarlierRun, source: ShardSource, config: Config, inherited: Keys
) -> Shards:
    """Return a continued run's shards, and drop the warnings that joining makes obsolete."""
    with log.reporting_to(held := log.HeldMessages(warnings=True)):
        own = source(config.with_keys(inherited))
    shards = earlier.shards(own, config)
    outdated = set(own.manifest.summary.warnings())
    for warning in held.warnings:
        if not (earlier.is_joined and (warning in outdated or warning.startswith(ONLY_IN_TEST))):
            log.warn(warning)
    return shards


def with_described(shards: Shards, config: Config) -> Shards:
    """Add the labels that no person has given: described ones, and those of a language model."""
    if config.labels.min_count > 1:
        return shards
    relabelling = shards.manifest.relabelling
    names = {*relabelling(read_descriptions(shards.labels, config.labels.descriptions))}
    if shards.manifest.summary.model_labelled:
        names.update(*Dataset.of(shards).model_labelled().labels.values)
    return shards.with_described(names - relabelling.implied([*shards.labels, *names]))


def _hold(shards: Shards, run: Run | None, config: Config, locks: ExitStack) -> Dataset:
    """Keep the shards from being replaced, and the run no more readable than what it reads."""
    locks.enter_context(shards.in_use())
    sources = [*shards.text_files(), *side_files(config.flat())]
    locks.enter_context(no_more_readable_than(sources, run.folder if run else HOME))
    return Dataset.of(shards)


def _check_cluster_access(plan: Plan, dataset: Dataset, run: Run) -> Start:
    if cluster := ray.current():
        cluster.check_shared(dataset.shards.folder, run.folder)
    return Start(plan, dataset, run)


@contextmanager
def saying_how_to_resume(run: Run, command: str = "train") -> Iterator[None]:
    """Add what to type to a stop, and to a fault that can be put right."""
    try:
        yield
    except (KeyboardInterrupt, OSError, Unreachable, WorkerLost) as error:
        if process.is_ours():
            error.add_note(f"To carry on, type:\n  {command_for(run.folder, command)}")
        raise
