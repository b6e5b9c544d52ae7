"""Open a finished run, or an export, as a classifier."""

import os
from pathlib import Path

from textclf.config import Config, make_config
from textclf.members.lstm.weights import Weights
from textclf.model.classifier import Classifier
from textclf.model.decision import retuned, warn_of_unreachable
from textclf.model.model import WEIGHTS, Model
from textclf.runs.export import OnnxNetwork, is_export
from textclf.runs.run import find_run, model_folder
from textclf.system.storage import read_arrays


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
    from textclf.members.lstm.tensorflow import runtime
    from textclf.members.lstm.tensorflow.network import Network

    started = runtime.start(Config(device=config.device, threads=config.threads))
    network = Network(model.config, weights, started, model.tokenizer.max_tokens)
    return Classifier(model, network.logits)
