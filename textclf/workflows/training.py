"""From a corpus or its shards to a finished run folder."""

import shlex
import sys
import time
from contextlib import ExitStack
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from textclf import console
from textclf.config import Config
from textclf.corpus.document import chunked
from textclf.inference.linear import Linear
from textclf.inference.model import MAIN, WEIGHTS, Model
from textclf.inference.weights import Weights
from textclf.machine import release_memory, usable_cores
from textclf.report import PAGE
from textclf.report.contents import Part, Report
from textclf.report.writer import write_report
from textclf.scoring.blend import BASELINE, NETWORK
from textclf.scoring.scores import BLOCK_CELLS, Scores
from textclf.shards.folder import Shards
from textclf.storage import locked, write_arrays, write_json
from textclf.workflows import runs
from textclf.workflows.evaluation import evaluate
from textclf.workflows.goals import unreachable, warn_of_unreachable
from textclf.workflows.heads import fit_heads
from textclf.workflows.loading import running
from textclf.workflows.recipe import adapted
from textclf.workflows.sharding import corpus_name, prepare

_SHARD_FACTS = ("fingerprint", "settings", "layout", "summary", "notes")


def run(config: Config) -> None:
    folder, metrics = train(config)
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


def train(config: Config, shards: Shards | None = None) -> tuple[Path, dict[str, Any]]:
    """Return the run folder and its metrics. Without `shards`, find or make them."""
    start = time.perf_counter()
    runs.check_unused(config.run)
    if config.device == "gpu" or not find_spec("tensorflow"):  # fail before the wait for shards
        from textclf.nn import runtime

        runtime.start(config)
    shards = shards or prepare(config)
    config = adapted(config, shards.manifest)
    folder = runs.new_run_folder(config.run, corpus_name(shards.manifest["settings"]))
    with locked(folder), locked(shards.folder, shared=True):
        for stale in (folder / runs.EVENTS).glob("events.out.tfevents.*"):
            stale.unlink()
        facts = {key: shards.manifest[key] for key in _SHARD_FACTS}
        facts["folder"] = str(shards.folder.absolute())
        settings = {"config": config.model_dump(), "shards": facts}
        write_json(folder / runs.SETTINGS, runs.FORMAT_VERSION, settings)
        model, weights, metrics, valid = _fit(config, shards, folder)
        write_arrays(folder / runs.MODEL / WEIGHTS, weights)
        model.save(folder / runs.MODEL)
        texts = [d.text[:20_000] for d in next(chunked(shards.documents("valid"), 300, 300_000))]
        write_json(folder / runs.SAMPLES, runs.FORMAT_VERSION, {"texts": texts})
        parts = {"valid": valid}
        if "test" in shards.manifest["splits"]:
            classifier = running(model, weights, config)
            parts["test"] = evaluate(partial(shards.documents, "test"), model.labels, classifier)
        metrics["threshold"] = config.threshold.model_dump()
        metrics["unreachable_labels"] = unreachable(model)
        warn_of_unreachable(model, config.threshold)
        metrics |= {name: part.heads[MAIN] for name, part in parts.items()}
        for member in model.heads[MAIN].blend.weights:
            own = {name: part.heads.get(member, part.heads[MAIN]) for name, part in parts.items()}
            metrics[member] = metrics.get(member, {}) | own
        title = f"{folder.absolute().name}, trained on {Path(facts['settings']['data.path']).name}"
        report = Report(title, model.labels, parts, "blend", True, metrics, settings)
        write_report(folder, report)
        metrics["seconds"] = time.perf_counter() - start
        runs.write_metrics(folder, metrics)
    return folder, metrics


def _fit(
    config: Config, shards: Shards, folder: Path
) -> tuple[Model, Weights, dict[str, Any], Part]:
    """Return the model, its history, and how it does on the validation part."""
    members: dict[str, Scores] = {}
    linear, history = None, {}
    with ExitStack() as stack:
        if config.model.baseline:
            from textclf.workflows.baseline import train_baseline

            start = time.perf_counter()
            linear = train_baseline(shards, config.seed, config.threads or usable_cores())
            history[BASELINE] = {"train_seconds": time.perf_counter() - start}
            console.say(
                f"Trained the linear baseline in {history[BASELINE]['train_seconds']:,.1f} s."
            )
            release_memory()

        from textclf.nn.fit import fit

        weights, logits, epochs = fit(config, shards, folder)
        members[NETWORK] = stack.enter_context(logits)
        if linear:
            members[BASELINE] = stack.enter_context(_margins(linear, shards))
        console.say("Calibrating and tuning thresholds.")
        heads, board = fit_heads(members, shards, config.threshold, folder)
    model = Model(config.model, shards.labels, shards.tokenizer(), linear, heads)
    return model, weights, epochs | history, board.part(shards.documents("valid"))


def _margins(linear: Linear, shards: Shards) -> Scores:
    scores = Scores(len(shards.labels))
    for chunk in chunked(
        shards.documents("valid"), max(BLOCK_CELLS // scores.labels, 1), 1_000_000
    ):
        scores.append(linear.margins([document.text for document in chunk]))
    return scores
