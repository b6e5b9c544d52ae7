"""Write a run as a folder that needs no TensorFlow, and check it against the run."""

import shlex
import shutil
from pathlib import Path
from typing import Any

import numpy as np

from textclf.api.loading import open_model, open_run, running
from textclf.commands.inputs import read_all, training_layout
from textclf.config import Config
from textclf.corpus.document import chunked
from textclf.corpus.files import find_files
from textclf.corpus.reader import Reader
from textclf.errors import ConfigError, StorageError, TextclfError
from textclf.members.lstm.onnx_graph import build_graph
from textclf.model.classifier import Classifier
from textclf.model.model import WEIGHTS, Model
from textclf.runs import export as exported
from textclf.runs import run as runs
from textclf.shards.cache import shards_of
from textclf.system import console
from textclf.system.storage import read_arrays, replacing_folder, sha256, user_path, write_json

TOLERANCE = 1e-4
_SAVED_MODEL = "saved_model"
_CHECKED = (500, 500_000)  # documents and characters


def run(config: Config) -> None:
    source = runs.only_run(config.run)
    if exported.is_export(source):
        raise ConfigError(f"{source} is an export already. Name the run that it was made from.")
    target = user_path(config.output) if config.output else source / "export"
    _check_replaceable(target)
    model, weights = open_model(source, config), read_arrays(source / runs.MODEL / WEIGHTS)
    texts = _texts(source, model, config)
    expected = running(model, weights, config).predict_proba(texts)
    with replacing_folder(target) as folder:
        model.save(folder)
        shutil.copytree(source / runs.VALIDATION, folder / runs.VALIDATION)
        (folder / exported.GRAPH).write_bytes(build_graph(model.config, weights))
        layout = training_layout(source)
        facts: dict[str, Any] = {
            "run": source.absolute().name,
            "graph_sha256": sha256(folder / exported.GRAPH),
            "layout": layout and layout.stored(),
        }
        write_json(folder / exported.DESCRIPTION, exported.FORMAT_VERSION, facts)
        copies = {exported.GRAPH: open_run(folder, Config(threads=config.threads))}
        if config.export.saved_model:
            from textclf.members.lstm.tensorflow.saved_model import write_saved_model

            logits = write_saved_model(model, weights, folder / _SAVED_MODEL)
            copies[_SAVED_MODEL] = Classifier(model, logits)
        gaps = {k: float(abs(v.predict_proba(texts) - expected).max()) for k, v in copies.items()}
        for name, gap in gaps.items():
            if not gap <= TOLERANCE:
                raise TextclfError(
                    f"{name} differs from the trained model by {gap:.1e}, over the limit of "
                    f"{TOLERANCE:g}, so nothing was written. Try device=cpu, or serve the run."
                )
            console.result(f"{name} matches the run to {gap:.1e} on {len(texts):,} texts.")
        facts["check"] = {"texts": len(texts), "largest_difference": gaps}
        facts["files"] = sorted(path.name for path in folder.iterdir())
        write_json(folder / exported.DESCRIPTION, exported.FORMAT_VERSION, facts)
    console.result(
        f"Export:  {target}\nServe:   python -m textclf.serve run={shlex.quote(str(target))}"
    )


def _check_replaceable(target: Path) -> None:
    """Accept a new or empty folder, or an earlier export that nothing was added to."""
    ours = exported.describe_export(target)["files"] if exported.is_export(target) else []
    if target.exists() and (target.is_file() or {p.name for p in target.iterdir()} - set(ours)):
        raise StorageError(
            f"{target} exists and is not export's work alone, so it will not be overwritten. "
            "Name a new folder with output=FOLDER."
        )
    if target.resolve() == Path.cwd():
        raise ConfigError("An export takes a whole folder. Name a new one, as in output=export.")


def _texts(source: Path, model: Model, config: Config) -> list[str]:
    """Return real texts, an empty one, and one that fills the network's whole length."""
    texts = runs.read_samples(source)
    if config.input:
        reader = Reader(
            find_files(config.input, "input"), config.data, False, training_layout(source)
        )
        texts = [d.text for d in next(chunked(read_all(reader, config), *_CHECKED), [])]
    elif not texts and (shards := shards_of(source)):
        texts = [d.text for d in next(chunked(shards.documents("valid"), *_CHECKED))]
    if not texts:
        raise ConfigError(f"There are no texts to check {source} on. Name some with input=FILE.")
    words = " ".join(texts).split() or [""]
    longest = np.resize(np.array(words, object), min(model.tokenizer.max_tokens, 5000))
    return [*texts, "", " ".join(longest)]
