"""Open a finished run as a classifier."""

import os
from pathlib import Path

from textclf.config import Config, make_config
from textclf.inference.classifier import Classifier
from textclf.inference.model import Model
from textclf.workflows.runs import MODEL, find_run


def load(run: str | os.PathLike[str] | None = None, *, device: str = "auto") -> Classifier:
    """Open a run folder, by default the newest finished one under outputs/."""
    folder = find_run(os.fspath(run) if run else None)
    return open_run(folder, make_config({"device": device}), own_process=False)


def open_run(folder: Path, config: Config, own_process: bool = True) -> Classifier:
    """Whichever kernel trained the model, the portable one runs it."""
    model = Model.load(folder / MODEL)

    from textclf.nn import runtime
    from textclf.nn.network import Network

    started = runtime.start(Config(device=config.device, threads=config.threads), own_process)
    network = Network(model.config, model.weights, started, model.tokenizer.max_tokens)
    return Classifier(model, network.logits)
