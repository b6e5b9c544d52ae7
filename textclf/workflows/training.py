"""From a corpus or its shards to a finished run folder."""

import shlex
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from textclf import cluster, console, process
from textclf.checkpoints import Checkpoints
from textclf.config import Config
from textclf.errors import Damaged, StorageError, WorkerLost
from textclf.inference.linear import Linear
from textclf.inference.model import LINEAR, MAIN
from textclf.machine import release_memory, usable_cores
from textclf.report import PAGE
from textclf.report.contents import Report
from textclf.report.writer import write_report
from textclf.scoring.blend import BASELINE, NETWORK
from textclf.shards.folder import Shards
from textclf.storage import locked, read_json, user_path, write_json
from textclf.workflows import runs
from textclf.workflows.continuing import Parent
from textclf.workflows.finishing import final_metrics, finish, publishing
from textclf.workflows.recipe import adapted
from textclf.workflows.resuming import Earlier, command_for, point_out_unfinished
from textclf.workflows.sharding import corpus_name, prepare

if TYPE_CHECKING:
    from textclf.nn.team import Team

_SHARD_FACTS = ("fingerprint", "settings", "layout", "summary", "notes")


def run(config: Config) -> None:
    if not (launcher := cluster.launcher()):
        _show(config, *train(config))
        return
    from textclf.nn.team import Team, watching_workers

    team = Team.connect(config, launcher)
    if team.rank == 0:
        _show(config, *train(config, team=team))
    else:
        with watching_workers():
            _assist(config, team)
    with watching_workers():
        team.share()  # Nobody leaves, or reports success, before the run is written.


def _assist(own: Config, team: "Team") -> None:
    """Take the settings and the weights from the chief. Only the shards must be within reach."""
    from textclf.nn.fit import assist

    console.say(f"This is worker {team.rank}. The chief prepares the run, and writes it.")
    plan = team.share()
    machine = {"device": own.device, "threads": own.threads}
    config = Config.model_validate(plan["config"] | machine)
    shards = Shards.open(user_path(own.shard.dir or plan["folder"]))
    if shards.manifest["fingerprint"] != plan["fingerprint"]:
        raise StorageError(
            f"{shards.folder} is not the chief's {plan['folder']}. Copy that here, or put it "
            "where all workers see it."
        )
    with shards.held():
        shards.verify()
        assist(config, shards, team)


def train(
    config: Config, shards: Shards | None = None, team: "Team | None" = None
) -> tuple[Path, dict[str, Any]]:
    """Return the run folder and its metrics. Without `shards`, find or make them."""
    started = time.perf_counter()
    if config.device == "gpu" or not find_spec("tensorflow"):  # fail before the wait for shards
        from textclf.nn import runtime

        runtime.configure(config)
    parent = Parent(config.train.start_from) if config.train.start_from else None
    config = parent.shaped(config) if parent else config
    with ExitStack() as stack:
        folder, earlier = user_path(config.run or ""), None
        if config.run and folder.exists():
            stack.enter_context(locked(folder))
            earlier = Earlier(folder)
            config = earlier.admit(config)
        shards = shards or prepare(config)
        stack.enter_context(shards.held())
        config = adapted(config, shards.manifest, earlier.keys if earlier else {})
        if not earlier:
            if not config.run:
                point_out_unfinished(config, shards)
            folder = runs.new_run_folder(config.run, corpus_name(shards.manifest["settings"]))
            stack.enter_context(locked(folder))
            earlier = Earlier(folder)  # another command may have been quicker
            earlier.admit(config)
        earlier.settle(config, shards)
        stack.enter_context(_saying_how_to_resume(folder))
        facts = {key: shards.manifest[key] for key in _SHARD_FACTS}
        facts["folder"] = str(shards.folder.absolute())
        settings = {"config": config.model_dump(), "shards": facts}
        if not earlier.binds:
            write_json(folder / runs.SETTINGS, runs.FORMAT_VERSION, settings)
        store = Checkpoints(folder, started)
        return folder, _complete(config, shards, folder, store, settings, parent, team)


def _complete(
    config: Config,
    shards: Shards,
    folder: Path,
    store: Checkpoints,
    settings: dict[str, Any],
    parent: Parent | None,
    team: "Team | None",
) -> dict[str, Any]:
    notes = parent.notes(shards) if parent else []
    baseline = _baseline(config, shards, store.folder) if config.model.baseline else None

    from textclf.nn.fit import fit  # only now, so that the baseline has the memory
    from textclf.nn.team import watching_workers

    with watching_workers() if team else ExitStack():
        inherit = partial(parent.hand_down, shards) if parent else None
        weights, logits, metrics = fit(config, shards, folder, store, team, inherit)
    release_memory()
    linear = Linear.load(store.folder / LINEAR) if baseline else None
    with publishing(folder) as result:
        model, parts = finish(config, shards, weights, logits, linear, result)
        shards.verify()  # Parquet has no checksums of its own.
        metrics |= final_metrics(model, parts, config)
        if baseline:
            metrics[BASELINE]["train_seconds"] = baseline["train_seconds"]
        corpus = Path(shards.manifest["settings"]["data.path"]).name
        title = f"{folder.absolute().name}, trained on {corpus}"
        write_report(
            result, Report(title, model.labels, parts, "blend", True, metrics, settings, notes)
        )
        metrics["seconds"] = store.seconds()
        write_json(result / runs.SETTINGS, runs.FORMAT_VERSION, settings)
        runs.write_metrics(result, metrics)
    store.prune(1)
    return metrics


def _baseline(config: Config, shards: Shards, folder: Path) -> dict[str, Any]:
    """Leave the baseline in `folder`, unless it is there from before a stop. Return its figures."""
    figures = folder / "baseline.json"
    with suppress(Damaged):
        Linear.load(folder / LINEAR)
        return read_json(figures, runs.FORMAT_VERSION)
    from textclf.workflows.baseline import train_baseline

    start = time.perf_counter()
    train_baseline(shards, config.seed, config.threads or usable_cores()).save(folder / LINEAR)
    release_memory()
    found = {"train_seconds": time.perf_counter() - start}
    write_json(figures, runs.FORMAT_VERSION, found)
    console.say(f"Trained the linear baseline in {found['train_seconds']:,.1f} s.")
    return found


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
    tools = Path(sys.executable).parent
    tools = tools.relative_to(Path.cwd()) if tools.is_relative_to(Path.cwd()) else tools
    quoted = shlex.quote(str(folder))
    console.result(
        f"\nKept epoch {metrics['best_epoch']} of {len(metrics['epochs'])}, with thresholds for "
        f"{config.threshold.goal if config.threshold.value is None else config.threshold.value}. "
        "Tuning flatters the validation scores slightly; a test part "
        f"{'' if 'test' in metrics else '(split.test=0.1) '}is never tuned on.\n"
        f"Run:          {folder}\n"
        f"Report:       {folder / PAGE}\n"
        f"TensorBoard:  {shlex.quote(str(tools / 'tensorboard'))} --logdir {quoted}\n"
        f"Predict:      python -m textclf.predict run={quoted} input=FILE\n"
        f"Export:       python -m textclf.export run={quoted}"
    )
    if not config.train.adapt:
        console.result(
            "This is the reference network. The default recipe, model=auto, scores higher."
        )
