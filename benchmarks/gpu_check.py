"""`make gpu-check`: hold the trials of a card, and time the reference network on synthetic data.

It runs with whatever is installed. Each row has a process of its own, since the libraries' CUDA
builds clash, and a row that lacks a package is skipped.
"""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from textclf.system.cards import Trial

_ALL_SECONDS, _ROW_SECONDS = 465, 200
_SKIPPED = "skipped"
_VOCABULARY, _LABELS, _BATCH_SIZE = 100_000, 150, 128
_LONGEST = range(124, 324, 4)  # each batch's longest document, which makes 195 tokens on average
_PASSES = 2  # after one to warm up


def batches() -> list[tuple[Any, Any, Any]]:
    """Return each batch's ids, lengths and targets."""
    import numpy as np

    from textclf.system.cards.trial import random_documents

    rng = np.random.default_rng(0)
    return [random_documents(rng, _BATCH_SIZE, own, _VOCABULARY, _LABELS) for own in _LONGEST]


def rate(train_one_pass: Callable[[], object]) -> str:
    train_one_pass()
    start = time.perf_counter()
    for _ in range(_PASSES):
        train_one_pass()
    documents = _PASSES * len(_LONGEST) * _BATCH_SIZE
    return f"{documents / (time.perf_counter() - start):,.0f} documents a second"


def verdict_on(trial: "Trial") -> str:
    from textclf.system.cards import judge

    fault, difference, speed = judge(trial)
    if fault:
        sys.exit(fault)
    return f"passed: results differ by {difference:.1e}, at {speed:.1f} times the CPU's speed"


def tensorflow_trial() -> str:
    import textclf.members.lstm.tensorflow  # noqa: F401
    from textclf.members.lstm.settings import KernelSettings, card_trial

    return verdict_on(card_trial(KernelSettings()))


def pytorch_trial() -> str:
    import torch  # noqa: F401

    from textclf.system import cards, machine

    return verdict_on(cards.pytorch_trial(machine.usable_cores()))


def textclf_rate(card: int | None) -> str:
    from textclf.members.epochs.learner import Batch
    from textclf.members.lstm.settings import KernelSettings
    from textclf.members.lstm.tensorflow import trial
    from textclf.members.lstm.weights import Architecture

    if card is not None and not trial.count_cards():
        return f"{_SKIPPED}: TensorFlow finds no GPU"
    learner = trial.new_learner(Architecture(), card, KernelSettings(), _VOCABULARY)
    return rate(partial(learner.epoch, [Batch(*own, None) for own in batches()], lambda _: None))


def keras_rate() -> str:
    """Time `fit`, under which Keras chooses cuDNN by itself."""
    from textclf.members.lstm.tensorflow import trial

    if not trial.count_cards():
        return f"{_SKIPPED}: TensorFlow finds no GPU"
    import tensorflow as tf

    from benchmarks.keras_rivals import reference_model

    signature = tf.TensorSpec([None, None], tf.int32), tf.TensorSpec([None, _LABELS])
    pairs = tf.data.Dataset.from_generator(
        lambda: ((ids, targets) for ids, _, targets in batches()), output_signature=signature
    )
    dataset = pairs.apply(tf.data.experimental.assert_cardinality(len(_LONGEST))).cache()
    return rate(partial(reference_model(_VOCABULARY, _LABELS).fit, dataset.prefetch(4), verbose=0))


def pytorch_rate(bfloat16: bool) -> str:
    import torch

    from benchmarks.torch_network import make_trainer

    if not torch.cuda.is_available():
        return f"{_SKIPPED}: PyTorch finds no GPU"
    if bfloat16 and not torch.cuda.is_bf16_supported(including_emulation=False):
        return f"{_SKIPPED}: the card has no bfloat16"
    tensors = [[torch.from_numpy(part).pin_memory() for part in own] for own in batches()]
    return rate(partial(make_trainer(_VOCABULARY, _LABELS, "cuda", bfloat16), tensors))


ROWS: dict[str, Callable[[], str]] = {
    "TensorFlow's trial": tensorflow_trial,
    "PyTorch's trial": pytorch_trial,
    "textclf on cuDNN": partial(textclf_rate, 0),
    "PyTorch on cuDNN, bfloat16": partial(pytorch_rate, True),
    "PyTorch on cuDNN, float32": partial(pytorch_rate, False),
    "Keras on cuDNN": keras_rate,
    "textclf on the CPU": partial(textclf_rate, None),
}


def run_row(name: str) -> str:
    """Be a row's process."""
    from textclf.errors import TextclfError

    try:
        return ROWS[name]()
    except (ModuleNotFoundError, TextclfError) as error:
        missing = error if isinstance(error, ImportError) else error.__context__
        if not isinstance(missing, ModuleNotFoundError):
            raise
        return f"{_SKIPPED}: it needs {missing.name}"


def check_row(name: str, python: str, seconds: float) -> tuple[str, bool]:
    """Return what a row came to, and whether that is a failure."""
    if seconds <= 0:
        return f"{_SKIPPED}: the time is up", False
    words = [python, "-m", "benchmarks.gpu_check", "--row", name]
    try:
        done = subprocess.run(words, capture_output=True, text=True, timeout=seconds, check=False)
    except subprocess.TimeoutExpired:
        return f"FAILED: no answer in {seconds:.0f} seconds", True
    if done.returncode:
        said = done.stderr.strip().rpartition("\n")[2]
        return f"FAILED: {said or f'status {done.returncode}'}", True
    return done.stdout.strip().rpartition("\n")[2], False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--torch", metavar="PYTHON", help="another Python, which has PyTorch")
    parser.add_argument("--row", choices=ROWS, help="run only this, and show its errors in full")
    options = parser.parse_args()
    if options.row:
        print(run_row(options.row))
        return
    deadline, has_failed, has_run = time.monotonic() + _ALL_SECONDS, False, False
    for name in ROWS:
        python = options.torch if options.torch and "PyTorch" in name else sys.executable
        result, is_failure = check_row(name, python, min(deadline - time.monotonic(), _ROW_SECONDS))
        print(f"{name:28}{result}", flush=True)
        has_failed |= is_failure
        has_run |= not result.startswith(_SKIPPED)
    if has_failed or not has_run:
        sys.exit(1 if has_failed else "Nothing could be checked. Run `make install` first.")


if __name__ == "__main__":
    main()
