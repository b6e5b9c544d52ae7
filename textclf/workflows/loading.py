"""Open a finished run, or an export, as a classifier."""

import os
from pathlib import Path

from textclf.config import Config, make_config
from textclf.inference.classifier import Classifier
from textclf.inference.exported import OnnxNetwork, is_export
from textclf.inference.model import WEIGHTS, Model
from textclf.inference.weights import Weights
from textclf.storage import read_arrays
from textclf.workflows.goals import retuned, warn_of_unreachable
from textclf.workflows.runs import find_run, model_folder


def load(
    run: str | os.PathLike[str] | None = None,
    *,
    device: str = "auto",
    goal: str | None = None,
    precision: float | None = None,
    threshold: float | None = None,
) -> Classifier:
    """Open a run or an export, by default the newest finished run under outputs/.

    `goal`, `precision` and `threshold` set the thresholds anew, as the keys under `threshold` do.
    """
    keys = {"threshold.goal": goal, "threshold.precision": precision, "threshold.value": threshold}
    config = make_config({"device": device} | {k: v for k, v in keys.items() if v is not None})
    return open_run(find_run(os.fspath(run) if run else None), config)


def open_run(folder: Path, config: Config) -> Classifier:
    if is_export(folder):
        network = OnnxNetwork(folder, config)  # loads on another thread, beside the rest
        model = open_model(folder, config)
        return Classifier(model, network.logits())
    model = open_model(folder, config)
    return running(model, read_arrays(model_folder(folder) / WEIGHTS), config)


def open_model(folder: Path, config: Config) -> Model:
    model = Model.load(model_folder(folder))
    if config.threshold.model_fields_set:
        model = retuned(model, folder, config.threshold)
        warn_of_unreachable(model, config.threshold)
    return model


def running(model: Model, weights: Weights, config: Config) -> Classifier:
    """Whichever kernel trained the model, the portable one runs it."""
    from textclf.nn import runtime
    from textclf.nn.network import Network

    started = runtime.start(Config(device=config.device, threads=config.threads))
    network = Network(model.config, weights, started, model.tokenizer.max_tokens)
    return Classifier(model, network.logits)
