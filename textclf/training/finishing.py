"""From trained weights to a finished run: blend, thresholds, scores, report."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from textclf.api.loading import running
from textclf.config import Config
from textclf.corpus.document import chunked
from textclf.evaluation.report.contents import Part, Report
from textclf.evaluation.report.writer import write_report
from textclf.evaluation.scoreboard import evaluate, fit_heads
from textclf.members import checkpoints
from textclf.members.checkpoints import BASELINE_FIGURES, Checkpoints
from textclf.members.linear.member import Linear
from textclf.members.lstm.weights import Weights
from textclf.model.classifier import in_chunks
from textclf.model.decision import unreachable, warn_of_unreachable
from textclf.model.model import LINEAR, MAIN, WEIGHTS, Model
from textclf.runs import run as runs
from textclf.scoring.blend import BASELINE, NETWORK
from textclf.scoring.scores import Scores
from textclf.shards.folder import Shards
from textclf.system import console, process
from textclf.system.machine import release_memory
from textclf.system.storage import read_json, write_arrays, write_json

_SAMPLES = (300, 300_000)  # documents and characters
_SAMPLE_CHARACTERS = 20_000


def finish(
    config: Config,
    shards: Shards,
    run: Path,
    store: Checkpoints,
    settings: dict[str, Any],
    weights: Weights,
    logits: Scores,
    history: dict[str, Any],
) -> dict[str, Any]:
    """Return the metrics. The last three arguments are what `fit` returned."""
    release_memory()
    linear = Linear.load(store.folder / LINEAR) if config.model.baseline else None
    with _publishing(run) as result:
        model, parts = _assemble(config, shards, weights, logits, linear, result)
        shards.verify()  # Parquet has no checksums of its own.
        metrics = history | _metrics(model, parts, config)
        if linear:
            figures = read_json(store.folder / BASELINE_FIGURES, checkpoints.FORMAT_VERSION)
            metrics[BASELINE]["train_seconds"] = figures["train_seconds"]
        corpus = Path(shards.manifest["settings"]["data.path"]).name
        title = f"{run.absolute().name}, trained on {corpus}"
        notes = settings["notes"]
        write_report(
            result, Report(title, model.labels, parts, "blend", True, metrics, settings, notes)
        )
        metrics["seconds"] = store.seconds()
        write_json(result / runs.SETTINGS, runs.FORMAT_VERSION, settings)
        runs.write_metrics(result, metrics)
    return metrics


@contextmanager
def _publishing(run: Path) -> Iterator[Path]:
    """Yield a folder whose files then move into the run. An earlier result stays until then.

    The metrics, which mark a run as finished, leave first and arrive last.
    """
    scratch = run / ".result.partial"
    scratch.mkdir()
    try:
        yield scratch
        files = [path for path in scratch.rglob("*") if path.is_file()]
        with process.deferring_signals():
            (run / runs.METRICS).unlink(missing_ok=True)
            for path in sorted(files, key=lambda path: path == scratch / runs.METRICS):
                target = run / path.relative_to(scratch)
                target.parent.mkdir(exist_ok=True)
                path.replace(target)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _assemble(
    config: Config,
    shards: Shards,
    weights: Weights,
    logits: Scores,
    linear: Linear | None,
    to: Path,
) -> tuple[Model, dict[str, Part]]:
    """Write the model, and score it. logits: the network's on the validation part"""
    console.say("Calibrating and tuning thresholds.")
    with ExitStack() as stack:
        members = {NETWORK: stack.enter_context(logits)}
        if linear:
            members[BASELINE] = stack.enter_context(Scores(logits.labels))
            for chunk in in_chunks(shards.documents("valid"), logits.labels):
                members[BASELINE].append(linear.margins([document.text for document in chunk]))
        heads, board = fit_heads(members, shards, config.threshold, to)
    model = Model(config.model, shards.labels, shards.tokenizer(), linear, heads)
    warn_of_unreachable(model, config.threshold)
    model.save(to / runs.MODEL)
    write_arrays(to / runs.MODEL / WEIGHTS, weights)
    samples = next(chunked(shards.documents("valid"), *_SAMPLES))
    texts = [document.text[:_SAMPLE_CHARACTERS] for document in samples]
    write_json(to / runs.SAMPLES, runs.FORMAT_VERSION, {"texts": texts})
    parts = {"valid": board.part(shards.documents("valid"))}
    if "test" in shards.manifest["splits"]:
        classifier = running(model, weights, config)
        parts["test"] = evaluate(partial(shards.documents, "test"), model.labels, classifier)
    return model, parts


def _metrics(model: Model, parts: Mapping[str, Part], config: Config) -> dict[str, Any]:
    metrics = {"threshold": config.threshold.model_dump(), "unreachable_labels": unreachable(model)}
    metrics |= {name: part.heads[MAIN] for name, part in parts.items()}
    for member in model.heads[MAIN].blend.weights:
        metrics[member] = {n: part.heads.get(member, part.heads[MAIN]) for n, part in parts.items()}
    return metrics
