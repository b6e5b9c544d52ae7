"""`train -m`: one run for each combination in Hydra's sweep syntax, then a ranked table."""

import itertools
import subprocess
import sys
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from textclf.cli.overrides import compose, is_free_text, parse
from textclf.errors import ConfigError, TextclfError
from textclf.runs.run import check_empty, new_run_folder, read_metrics
from textclf.system import cluster, console


def sweep(words: list[str], file: str | None) -> None:
    axes = [_choices(word) for word in words]
    trials = [list(trial) for trial in itertools.product(*axes)]
    if not trials:
        raise ConfigError(f"A sweep in {' '.join(words)} has no values. Widen its range.")
    configs = [compose(trial, file) for trial in trials]  # any mistake shows before any work
    if cluster.launcher():
        raise ConfigError("A sweep runs on one worker. Launch a job for each setting instead.")
    check_empty(configs[0].run)
    home = new_run_folder(configs[0].run, "sweep")
    ranked: list[list[Any]] = []
    failed = []
    for number, trial in enumerate(trials, 1):
        title = " ".join(word for word, axis in zip(trial, axes, strict=True) if len(axis) > 1)
        console.say(f"Run {number} of {len(trials)}: {title}")
        folder = home / str(number)
        # Each run has its own process, since TensorFlow fixes devices and threads at its start.
        command = [sys.executable, "-m", "textclf.train", *trial]
        command += [f"run={folder}", *(["--config", file] if file else [])]
        if _status(command):
            failed.append(title)
            continue
        metrics = read_metrics(folder)
        seconds = round(sum(epoch["train_seconds"] for epoch in metrics["epochs"]))
        valid = metrics["valid"]
        ranked.append([title, valid["micro_f1"], valid["macro_f1"], seconds, folder])
    ranked.sort(key=lambda row: -row[1])
    console.table(
        ["rank", "settings", "micro F1", "macro F1", "seconds", "run"],
        [[rank, *row] for rank, row in enumerate(ranked, 1)],
    )
    if failed:
        raise TextclfError(f"These runs failed, for the reasons above: {'; '.join(failed)}.")


def _status(command: list[str]) -> int:
    with subprocess.Popen(command, stdout=sys.stderr) as child:
        try:
            return child.wait()
        except KeyboardInterrupt:  # Let it save, and say how to resume it.
            child.terminate()
            child.wait()
            raise


def _choices(word: str) -> list[str]:
    key, value = parse(word)
    if is_free_text(key):
        return [word]
    try:
        override = OverridesParser.create().parse_override(f"{key}={value}")
        if not override.is_sweep_override():
            return [word]
        return [f"{key}={choice}" for choice in override.sweep_string_iterator()]
    except HydraException as error:
        raise ConfigError(f"Cannot sweep {word}. Type {key}=a,b,c or {key}=range(1,4).") from error
