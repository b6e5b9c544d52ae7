"""From a corpus or its shards to a finished run folder."""

import shlex
import sys
from pathlib import Path
from typing import Any

from textclf import console
from textclf.config import Config
from textclf.storage import locked, write_json
from textclf.workflows import runs
from textclf.workflows.evaluation import evaluate
from textclf.workflows.loading import open_run
from textclf.workflows.sharding import corpus_name, prepare


def run(config: Config) -> None:
    folder, metrics = train(config)
    runs.show_scores({part: metrics[part] for part in ("valid", "test") if part in metrics})
    tools = Path(sys.executable).parent
    tools = tools.relative_to(Path.cwd()) if tools.is_relative_to(Path.cwd()) else tools
    quoted = shlex.quote(str(folder))
    console.result(
        f"\nKept epoch {metrics['best_epoch']} of {len(metrics['epochs'])}, with a threshold of "
        f"{metrics['threshold']:.3f}. Both were chosen on the validation part.\n"
        f"Run:          {folder}\n"
        f"TensorBoard:  {shlex.quote(str(tools / 'tensorboard'))} --logdir {quoted}\n"
        f"Predict:      python -m textclf.predict run={quoted} input=FILE"
    )


def train(config: Config) -> tuple[Path, dict[str, Any]]:
    runs.check_unused(config.run)
    if config.device == "gpu":  # a missing GPU shows before the wait for shards
        from textclf.nn import runtime

        runtime.start(config)
    shards = prepare(config)

    from textclf.nn.fit import fit

    folder = runs.new_run_folder(config.run, corpus_name(shards.manifest["settings"]))
    with locked(folder), locked(shards.folder, shared=True):
        for stale in (folder / runs.EVENTS).glob("events.out.tfevents.*"):
            stale.unlink()
        shard_facts = {
            key: shards.manifest.get(key) for key in ("fingerprint", "settings", "layout")
        }
        settings = {"config": config.model_dump(), "shards": shard_facts}
        write_json(folder / runs.SETTINGS, runs.FORMAT_VERSION, settings)
        model, ranking, metrics = fit(config, shards, folder)
        model.save(folder / runs.MODEL)
        ranking.save(folder / "validation.npz")
        if "test" in shards.manifest["splits"]:
            documents = (document for _, document in shards.documents("test"))
            metrics["test"] = evaluate(open_run(folder, config), documents)
        runs.write_metrics(folder, metrics)
    return folder, metrics
