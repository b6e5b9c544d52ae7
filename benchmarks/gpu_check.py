"""`make gpu-check`: compare cuDNN with the reference on the CPU, and time it against its rivals."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from textclf.cli import terminal
from textclf.errors import TextclfError
from textclf.members.epochs.learner import Batch, Schedule
from textclf.members.lstm.settings import KernelSettings
from textclf.members.lstm.tensorflow import runtime
from textclf.members.lstm.tensorflow.failures import explained
from textclf.members.lstm.tensorflow.learner import KerasLearner
from textclf.members.lstm.tensorflow.network import Network
from textclf.members.lstm.tensorflow.runtime import Runtime
from textclf.members.lstm.weights import Architecture, initial_weights
from textclf.system import log

SHAPES = {
    "last": Architecture(dropout=0.0),
    "mean_max": Architecture(dropout=0.0, pooling="mean_max"),
    "attention, both ways": Architecture(dropout=0.0, pooling="attention", bidirectional=True),
}
# Of the difference's length over the reference's. A card may round float32 to TF32's ten bits.
_LIMIT = 0.02
_LABELS, _CHECKED_VOCABULARY, _TIMED_VOCABULARY = 150, 1000, 100_000
_BATCH_SIZE, _PASSES = 128, 3  # after one pass to warm up
_LONGEST_TIMED = range(60, 260, 2)  # each batch's longest document, about as in abstracts
_ZIPF_EXPONENT = 1.1


class Comparison(NamedTuple):
    shape: str
    scores: float  # the relative difference
    gradients: float  # the largest one of any variable

    @property
    def is_within_limit(self) -> bool:
        return self.scores <= _LIMIT and self.gradients <= _LIMIT


def compare_gradients() -> list[Comparison]:
    """Give one batch to cuDNN, and to Keras' own LSTM on the CPU."""
    batch, found = _batch(np.random.default_rng(0), 16, 40, _CHECKED_VOCABULARY), []
    for shape, model in SHAPES.items():
        scores, *gradients = _results(_trainer(model, Runtime(), _CHECKED_VOCABULARY), batch)
        ours = _trainer(model, Runtime("/GPU:0", "cudnn", 1), _CHECKED_VOCABULARY)
        pairs = zip(_results(ours, batch), [scores, *gradients], strict=True)
        gaps = [float(np.linalg.norm(a - b) / np.linalg.norm(b)) for a, b in pairs]
        found.append(Comparison(shape, gaps[0], float(np.max(gaps[1:]))))
    return found


def _results(trainer: KerasLearner, batch: Batch) -> list[np.ndarray]:
    _, [gradients] = trainer.gradients(batch)
    arrays = [gradients.rows, *(gradients.dense[name] for name in sorted(gradients.dense))]
    return [trainer.logits(batch.ids, batch.lengths), *map(np.asarray, arrays)]


def _trainer(model: Architecture, place: Runtime, vocabulary: int) -> KerasLearner:
    frequencies = np.full(_LABELS, 0.5)  # so that the bias does not drown the scores' differences
    network = Network(model, initial_weights(model, vocabulary, frequencies, 0), place, 0)
    return KerasLearner(network, Schedule(), frequencies, (1 + _PASSES) * len(_LONGEST_TIMED), 0)


def _batch(rng: np.random.Generator, rows: int, longest: int, vocabulary: int) -> Batch:
    lengths = np.sort(rng.integers(longest * 3 // 4, longest + 1, rows)).astype(np.int32)
    ids = 1 + rng.zipf(_ZIPF_EXPONENT, (rows, lengths[-1])) % (vocabulary - 1)
    ids[np.arange(lengths[-1]) >= lengths[:, None]] = 0
    targets = rng.random((rows, _LABELS)) < 0.02
    return Batch(ids.astype(np.int32), lengths, targets.astype(np.float32), None)


def our_rate(place: Runtime, batches: list[Batch]) -> float:
    trainer = _trainer(Architecture(), place, _TIMED_VOCABULARY)
    trainer.epoch(batches, lambda _: None)
    tally = trainer.epoch(batches * _PASSES, lambda _: None)
    return tally.documents / tally.seconds


def keras_rate(batches: list[Batch]) -> float:
    """Time `fit`, under which Keras chooses cuDNN by itself."""
    import tensorflow as tf

    from benchmarks.keras_rivals import reference_model

    model = reference_model(_TIMED_VOCABULARY, _LABELS)
    signature = tf.TensorSpec([None, None], tf.int32), tf.TensorSpec([None, _LABELS])
    pairs = tf.data.Dataset.from_generator(
        lambda: ((batch.ids, batch.targets) for batch in batches), output_signature=signature
    )
    dataset = pairs.apply(tf.data.experimental.assert_cardinality(len(batches))).cache().prefetch(4)
    model.fit(dataset, verbose=0)
    start = time.perf_counter()
    model.fit(dataset, epochs=_PASSES, verbose=0)
    return _PASSES * sum(len(batch.ids) for batch in batches) / (time.perf_counter() - start)


def torch_rates(python: str, batches: list[Batch], device: str = "cuda") -> dict[str, float]:
    """Time PyTorch in an environment of its own, since its CUDA libraries clash with ours."""
    with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        np.savez(file, *(part for batch in batches for part in batch[:3]))
        file.flush()
        program = str(Path(__file__).with_name("torch_network.py"))
        command = [python, program, file.name, device, str(_TIMED_VOCABULARY), str(_PASSES)]
        done = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    if done.returncode:
        log.warn("PyTorch failed for the reason above, and is left out.")
        return {}
    return {f"PyTorch, {name}": rate for name, rate in json.loads(done.stdout).items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--torch", metavar="PYTHON", help="the Python that has PyTorch")
    python = parser.parse_args().torch
    best = runtime.start(KernelSettings(device="gpu"))
    if best.kernel != "cudnn":
        sys.exit("There is nothing to check, since cuDNN does not run on this card.")
    found = compare_gradients()
    rows = [
        [c.shape, f"{c.scores:.1e}", f"{c.gradients:.1e}", "ok" if c.is_within_limit else "WRONG"]
        for c in found
    ]
    terminal.table(["network", "scores differ by", "gradients by", ""], rows)
    if not all(comparison.is_within_limit for comparison in found):
        sys.exit("cuDNN does not agree with the reference. Train with device=cpu.")
    rng = np.random.default_rng(0)
    batches = [_batch(rng, _BATCH_SIZE, longest, _TIMED_VOCABULARY) for longest in _LONGEST_TIMED]
    rates = {"textclf": our_rate(Runtime("/GPU:0", "cudnn", 1), batches)}
    rates["Keras, float32"] = keras_rate(batches)
    rates |= torch_rates(python, batches) if python else {}
    ours = rates["textclf, float32"]
    speeds = [[name, round(rate), f"{ours / rate:.2f}"] for name, rate in rates.items()]
    terminal.result("")
    terminal.table(
        ["trained with", "documents a second", "textclf in float32 is faster by"], speeds
    )


if __name__ == "__main__":
    log.set_default(terminal.Terminal())
    try:
        with explained():
            main()
    except TextclfError as error:
        sys.exit(f"Error: {error}")
