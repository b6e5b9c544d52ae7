"""Open a finished run as a classifier."""

import os
from pathlib import Path

from textclf.config import Config, make_config
from textclf.inference.classifier import Classifier
from textclf.inference.model import Model
from textclf.workflows.heads import retuned, warn_of_unreachable
from textclf.workflows.runs import MODEL, find_run


def load(
    run: str | os.PathLike[str] | None = None,
    *,
    device: str = "auto",
    goal: str | None = None,
    precision: float | None = None,
) -> Classifier:
    """Open a run folder, by default the newest finished one under outputs/.

    `goal` and `precision` tune the thresholds anew, as the keys under `threshold` do.
    """
    keys = {"device": device, "threshold.goal": goal, "threshold.precision": precision}
    config = make_config({key: value for key, value in keys.items() if value is not None})
    folder = find_run(os.fspath(run) if run else None)
    return open_run(folder, config, own_process=False)


def open_run(folder: Path, config: Config, own_process: bool = True) -> Classifier:
    model = Model.load(folder / MODEL)
    if config.threshold.model_fields_set:
        model = retuned(model, folder, config.threshold)
        warn_of_unreachable(model, config.threshold)
    return running(model, config, own_process)


def running(model: Model, config: Config, own_process: bool = True) -> Classifier:
    """Whichever kernel trained the model, the portable one runs it."""
    from textclf.nn import runtime
    from textclf.nn.network import Network

    started = runtime.start(Config(device=config.device, threads=config.threads), own_process)
    network = Network(model.config, model.weights, started, model.tokenizer.max_tokens)
    return Classifier(model, network.logits)
