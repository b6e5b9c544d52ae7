"""Train a classifier, sharding first if need be."""

from contextlib import ExitStack

from textclf.config import Config
from textclf.corpus.layout import UNLABELLED
from textclf.datasets.preparing import prepare
from textclf.errors import ConfigError
from textclf.members import trainers
from textclf.members.epochs import EpochTrainer
from textclf.runs.finding import HOME, new_folder
from textclf.runs.run import Run, folder_in_use
from textclf.runs.side_files import side_files
from textclf.system import cluster, process, ray
from textclf.system.permissions import no_more_readable_than
from textclf.system.stopwatch import Stopwatch
from textclf.system.storage import user_path
from textclf.training import training
from textclf.training.first_model import has_no_labels, train_first_model, unlabelled_settings
from textclf.training.plan import check_members
from textclf.training.resuming import stopped_run
from textclf.training.starting import ShardSource, saying_how_to_resume, start_again, start_new
from textclf.training.workplaces import Workplaces


def train(config: Config) -> Run | None:
    """Start, resume or extend a run, and finish it. Of several workers, the chief returns it."""
    if has_no_labels(config):
        return _first_model(config)
    if config.data.unlabelled_path and not config.data.path:
        raise ConfigError(
            "There are no labels. Name labelled documents with data.path=FILE, or for a first "
            "model say what each label means with labels.descriptions=FILE."
        )
    with ray.connected(config) as config:
        if launcher := cluster.launcher():
            config = config.with_keys({"train.in_memory": False})  # and so asks for the network
            return _train_with_workers(config, launcher)
        return train_here(config, prepare)


def _first_model(config: Config) -> Run:
    settings = unlabelled_settings(config)
    check_members(config)
    with ExitStack() as stack:
        home = user_path(config.run) if config.run else HOME
        sources = [*settings.sources()[UNLABELLED], *side_files(config.flat())]
        stack.enter_context(no_more_readable_than(sources, home))
        run = Run(home if config.run else new_folder(settings.corpus_name))
        stack.enter_context(run.lock())
        if stopped_run(run, config, None):
            raise folder_in_use(run.folder)
        train_first_model(config, settings, run)
    return run


def train_here(config: Config, source: ShardSource, workers: cluster.Workers | None = None) -> Run:
    """Do what `train` does in this process, alone or as the chief of `workers`.

    source: finds or makes a new run's shards
    """
    stopwatch, run, stopped = Stopwatch(), None, None
    check_members(config)
    with ExitStack() as locks:
        if config.threads:
            from threadpoolctl import threadpool_limits  # which `lite` lacks

            locks.enter_context(threadpool_limits(config.threads))  # those of NumPy's products
        if config.run:
            run, count = Run(user_path(config.run)), workers.workers if workers else 1
            locks.enter_context(run.lock())
            stopped = stopped_run(run, config, None if ray.current() else count)
        with stopwatch.stage("shards"):
            if run and stopped:
                plan, dataset, run = start_again(run, stopped, config, locks)
            else:
                plan, dataset, run = start_new(run, config, source, locks, may_fold=not workers)
        # With folds, a cluster's workers take one fold each instead.
        places = Workplaces(run, stopwatch, workers, None if plan.folds else ray.current())
        with saying_how_to_resume(run):
            training.train(plan, dataset, places)
    return run


def _train_with_workers(config: Config, launcher: cluster.Launcher) -> Run | None:
    """Join the other workers. The chief then does all of a run, and the others only its epochs."""
    members = trainers(config.flat()).values()
    trainer = next((trainer for trainer in members if isinstance(trainer, EpochTrainer)), None)
    if not trainer:
        raise ConfigError(
            f"{launcher} names several workers, and model={config.model.name} trains in one "
            "process. Launch a single task, or choose another model."
        )
    if config.train.refit or config.split.has_folds:
        raise ConfigError(
            f"{launcher} names several workers, and folds and refitting are done by one. "
            "Launch a single task, or leave split.folds and train.refit out."
        )
    with trainer.connect(launcher) as workers:
        run = None if workers.rank else train_here(config, prepare, workers)
        if workers.rank:
            trainer.follow(config, workers)
        with process.killable():
            workers.share()  # Nobody leaves, or reports success, before the run is written.
    return run
