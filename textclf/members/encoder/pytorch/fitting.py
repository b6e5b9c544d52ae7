"""Fine-tune the encoder, and make the member from the best epoch."""

import math
from contextlib import closing
from dataclasses import replace
from itertools import islice

from textclf.datasets.dataset import Dataset
from textclf.members.base import Fitted, Workplace
from textclf.members.descriptions import label_texts, read_descriptions
from textclf.members.encoder.embedder import Embedder
from textclf.members.encoder.graph import build_graph
from textclf.members.encoder.member import TunedMember, TuningSettings
from textclf.members.encoder.pytorch.learner import BIAS, KERNEL, TorchLearner
from textclf.members.encoder.transformer import ENGLISH, Transformer
from textclf.members.epochs.batches import Batches
from textclf.members.epochs.chief import Chief, uncalibrated_outcome
from textclf.members.epochs.loop import run_epochs
from textclf.members.onnx.graph import Foreign
from textclf.system import log
from textclf.system.scratch import scratch_folder
from textclf.system.stopwatch import Stopwatch

_TIMED_BATCHES = 4  # after one that warms up
_VALIDATION_BATCH = 32
_VALIDATION_COST = 1 / 3  # of a token, beside one that is trained on
_MOST_ROUNDING_COST = 0.003  # in micro-F1, for int8 to be used


def fine_tune(trainer: TuningSettings, train: Dataset, valid: Dataset, place: Workplace) -> Fitted:
    """Go through the epochs, and return the best one's encoder."""
    transformer = Transformer.find(trainer.name or ENGLISH)
    if transformer.layers[-1:] == (None,):  # The dense layer learns too slowly from unit vectors.
        transformer = replace(transformer, layers=transformer.layers[:-1])
    cutter = transformer.cutter(trainer.max_tokens)
    texts, valid_texts = (list(map(cutter, part.texts())) for part in (train, valid))
    feed = Batches(train, [text.ids.tobytes() for text in texts], trainer.batch_size, shuffle=True)
    valid_feed = Batches(
        valid, [text.ids.tobytes() for text in valid_texts], _VALIDATION_BATCH, shuffle=False
    )
    learner = TorchLearner(transformer, trainer, train.frequencies, feed.steps * trainer.epochs)
    names = label_texts(train.labels, read_descriptions(train.labels, trainer.descriptions))
    learner.start_from_names([cutter(name).ids for name in names])
    cutter.say_how_many_are_cut([*texts, *valid_texts])
    with closing(Chief(learner, trainer, valid, valid_feed, place)) as chief:
        tokens = feed.lengths.sum() + _VALIDATION_COST * valid_feed.lengths.sum()
        epochs_left = trainer.epochs - chief.progress.step / feed.steps
        minutes = _seconds_a_token(learner, feed) * tokens * epochs_left / 60
        log.info(
            f"Fine-tuning {transformer.model.source} on {len(train):,} documents "
            f"({learner.setup['kernel']}, {learner.setup['precision']}) "
            f"into {place.monitor.title}. "
            f"Expect about {math.ceil(minutes):,} min."
        )
        run_epochs(learner, feed, trainer, chief)
    with scratch_folder() as folder:
        learner.export(chief.best_weights, folder / "model.onnx")
        body = Foreign.read(folder / "model.onnx")
    return _best_member(transformer, body, trainer, chief, valid)


def _seconds_a_token(learner: TorchLearner, feed: Batches) -> float:
    """Time the gradients of a few batches, which changes no weight."""
    first, *others = islice(next(feed.epochs(0, 0)), 1 + _TIMED_BATCHES)
    learner.find_gradient(first)
    stopwatch, timed = Stopwatch(), others or [first]
    for batch in timed:
        learner.find_gradient(batch)
    return stopwatch.seconds / sum(batch.lengths.sum() for batch in timed)


def _best_member(
    transformer: Transformer, body: Foreign, trainer: TuningSettings, chief: Chief, valid: Dataset
) -> Fitted:
    """Turn the best epoch into a graph, in int8 if that costs little."""
    kernel, bias, history = chief.best_weights[KERNEL], chief.best_weights[BIAS], chief.history
    cutter = transformer.cutter(trainer.max_tokens)

    def fitted(int8: bool) -> Fitted:
        graph = build_graph(transformer, body, int8)
        embedder = Embedder(graph, cutter, transformer.model.source, trainer.cores)
        member = TunedMember(embedder, kernel, bias)
        settled = {"train.epochs": history.best_epoch, "encoder.int8": int8}
        return Fitted(member, member.logits_of(valid, trainer.cores), settled, history)

    if trainer.int8 is not None:
        return fitted(trainer.int8)
    rounded, exact = fitted(int8=True), history.epochs[history.best_epoch - 1]["valid"]["micro_f1"]
    change = uncalibrated_outcome(rounded.logits, valid).counts.micro_f1 - exact
    is_cheap = change > -_MOST_ROUNDING_COST
    log.info(
        f"Rounding to int8 changes the validation micro F1 by {100 * change:+.2f} points, so the "
        f"encoder will predict in {'int8' if is_cheap else 'float32'}."
    )
    return rounded if is_cheap else fitted(int8=False)
