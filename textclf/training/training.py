"""From a corpus or its shards to a finished run folder."""

import shlex
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from textclf.config import Config
from textclf.errors import WorkerLost
from textclf.evaluation.report import PAGE
from textclf.members.checkpoints import Checkpoints
from textclf.members.lstm.adapting import adapted
from textclf.model.model import MAIN
from textclf.runs import run as runs
from textclf.scoring.blend import BASELINE, NETWORK
from textclf.shards.cache import corpus_name, describe, prepare
from textclf.shards.folder import Shards
from textclf.system import cluster, console, process
from textclf.system.storage import claimed, user_path, write_json
from textclf.training.continuing import Parent, shaped
from textclf.training.finishing import finish
from textclf.training.resuming import (
    command_for,
    point_out_unfinished,
    program,
    resumption,
    start_afresh,
)

if TYPE_CHECKING:
    from textclf.members.lstm.tensorflow.replicas import Team


def run(config: Config) -> None:
    def lead(team: "Team | None") -> None:
        _show(config, *train(config, team=team))

    if launcher := cluster.launcher():
        from textclf.training.workers import take_part

        take_part(config, launcher, lead)
    else:
        lead(None)


def train(
    config: Config, source: Callable[[Config], Shards] = prepare, team: "Team | None" = None
) -> tuple[Path, dict[str, Any]]:
    """Return the run folder and its metrics. source: finds or makes the shards"""
    started = time.perf_counter()
    if config.device == "gpu" or not find_spec("tensorflow"):  # fail before the wait for shards
        from textclf.members.lstm.tensorflow import runtime

        runtime.configure(config)
    with ExitStack() as stack:
        resumed = parent = None
        if config.run:
            folder = stack.enter_context(claimed(user_path(config.run)))
            store = Checkpoints(folder, started)
            resumed = resumption(folder, store, config, team.workers if team else 1)
        if resumed:
            config = shaped(config, resumed.keys) if config.train.start_from else config
        elif config.train.start_from:
            parent = Parent(config.train.start_from)
            config = parent.shaped(config)
        shards = resumed.shards(config) if resumed else source(config)
        stack.enter_context(shards.held())
        config = adapted(config, shards.manifest, resumed.keys if resumed else {})
        if not config.run:
            point_out_unfinished(config, shards)
            name = corpus_name(shards.manifest["settings"])
            folder = stack.enter_context(claimed(runs.new_run_folder(None, name)))
            store = Checkpoints(folder, started)
        if resumed:
            resumed.check(config, shards)
            settings = resumed.settings | {"config": config.model_dump()}
        else:
            start_afresh(folder, store, config, shards)
            settings = {"config": config.model_dump(), "shards": describe(shards, config)}
            settings["notes"] = parent.notes(shards) if parent else []
            write_json(folder / runs.SETTINGS, runs.FORMAT_VERSION, settings)
        stack.enter_context(_saying_how_to_resume(folder))
        if config.model.baseline:
            from textclf.members.linear.fitting import keep_baseline

            keep_baseline(shards, config, store.folder)
        if team:
            from textclf.training.workers import call_to_train

            call_to_train(team, config, shards)
        from textclf.members.lstm.loop import fit  # only now, so that the baseline has the memory

        inherit = partial(parent.hand_down, shards) if parent else None
        fitted = fit(config, shards, folder, store, team, inherit)
        return folder, finish(config, shards, folder, store, settings, *fitted)


@contextmanager
def _saying_how_to_resume(folder: Path) -> Iterator[None]:
    try:
        yield
    except (KeyboardInterrupt, OSError, WorkerLost) as error:
        if process.is_ours():
            error.add_note(f"To carry on, type:\n  {command_for(folder)}")
        raise


def _show(config: Config, folder: Path, metrics: dict[str, Any]) -> None:
    heads = {MAIN: metrics}
    if BASELINE in metrics:
        heads |= {name: metrics[name] for name in (NETWORK, BASELINE)}
    parts = [part for part in ("valid", "test") if part in metrics]
    runs.show_scores({part: {name: heads[name][part] for name in heads} for part in parts})
    quoted = shlex.quote(str(folder))
    console.result(
        f"\nKept epoch {metrics['best_epoch']} of {len(metrics['epochs'])}, with thresholds for "
        f"{config.threshold.goal if config.threshold.value is None else config.threshold.value}. "
        "Tuning flatters the validation scores slightly; a test part "
        f"{'' if 'test' in metrics else '(split.test=0.1) '}is never tuned on.\n"
        f"Run:          {folder}\n"
        f"Report:       {folder / PAGE}\n"
        f"TensorBoard:  {shlex.quote(program('tensorboard'))} --logdir {quoted}\n"
        f"Predict:      python -m textclf.predict run={quoted} input=FILE\n"
        f"Export:       python -m textclf.export run={quoted}"
    )
    if not config.train.adapt:
        console.result(
            "This is the reference network. The default recipe, model=auto, scores higher."
        )
