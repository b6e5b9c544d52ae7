"""Start a command, and turn its errors into messages. This module needs no dependency."""

import os
import signal
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple, NoReturn

from textclf.errors import TextclfError


class Command(NamedTuple):
    purpose: str
    workflow: str  # a module of textclf.workflows with a function run(config)
    keys: str  # the keys and sections that --help lists


COMMANDS = {
    "shard": Command(
        "Split, tokenize and write a corpus as TFRecord shards.",
        "sharding",
        "data split tokenizer shard demo seed threads",
    ),
    "train": Command(
        "Train a classifier, sharding first if need be.",
        "training",
        "data split tokenizer shard model train threshold demo seed device threads run",
    ),
    "evaluate": Command(
        "Score a run, or another model's predictions, on labelled documents.",
        "evaluation",
        "run input predictions output data shard.dir threshold device threads",
    ),
    "predict": Command(
        "Label the documents of a file or of standard input.",
        "prediction",
        "run input text output top_k explain data threshold device threads",
    ),
    "export": Command(
        "Write a run as an ONNX folder that needs no TensorFlow.",
        "exporting",
        "run output export threshold input data device threads",
    ),
    "serve": Command(
        "Serve a run or an export over HTTP.", "serving", "run serve threshold device threads"
    ),
    "demo": Command("Write the synthetic demo corpus to a file.", "demo", "demo seed output"),
}


def launch(name: str) -> NoReturn:
    _enter_checkout_environment()
    _leave_ascii_locale()
    from textclf.cli.dispatch import dispatch
    from textclf.system import process

    process.claim()
    try:
        dispatch(name, sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:  # as in `… | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except TextclfError as error:
        _end(f"Error: {error}", error, 1)
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        advice = "Check the path, its permissions and the free space, and run the command again."
        _end(f"Error: {where}{error.strerror or error}. {advice}", error, 1)
    except KeyboardInterrupt as error:
        _end("Stopped.", error, 128 + getattr(error, "number", signal.SIGINT))
    sys.exit(0)


def _end(message: str, error: BaseException, status: int) -> NoReturn:
    from textclf.system import console

    console.say("\n".join([message, *getattr(error, "__notes__", [])]))
    sys.exit(status)


def _leave_ascii_locale() -> None:
    """Python would otherwise garble every path, column name and label that is not ASCII."""
    if sys.getfilesystemencoding() == "ascii" and not sys.flags.utf8_mode:
        os.environ["PYTHONUTF8"] = "1"
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])


def _enter_checkout_environment() -> None:
    """In a checkout, carry on in the .venv that make built if this Python lacks a dependency."""
    environment = Path(__file__).parents[2] / ".venv"
    python = environment / "bin/python"
    if not (environment.parent / "Makefile").exists() or Path(sys.prefix) == environment:
        return
    can_start = all(map(find_spec, ("hydra", "pydantic", "google_crc32c")))
    if python.exists() and not (can_start and any(map(find_spec, ("tensorflow", "onnxruntime")))):
        os.execv(python, [str(python), *sys.orig_argv[1:]])
    if not can_start:
        sys.exit("Error: textclf's dependencies are not installed. Run: make install")
