"""The epochs of fine-tuning, and the member that is made from the best of them."""

import math
import signal
from contextlib import closing
from pathlib import Path

import numpy as np

from textclf.members.base import Hardware, TrainingJob
from textclf.members.encoder.embedder import Embedder
from textclf.members.encoder.graph import build_graph
from textclf.members.encoder.label_texts import label_texts
from textclf.members.encoder.messages import LOGITS, Answer
from textclf.members.encoder.pytorch.batches import Batches, EncoderValidator
from textclf.members.encoder.pytorch.trainer import BIAS, KERNEL, TorchTrainer
from textclf.members.encoder.transformer import ENGLISH, Transformer
from textclf.members.encoder.tuned import TunedMember
from textclf.members.epochs.chief import Chief
from textclf.members.epochs.stepping import Step
from textclf.members.scoring import member_logits
from textclf.scoring.scores import Scores
from textclf.system import console, process
from textclf.system.stopwatch import Stopwatch

_TIMED_BATCHES = 4  # after one that warms up
_VALIDATION_COST = 1 / 3  # of a token, beside one that is trained on
_MOST_ROUNDING_COST = 0.003  # in micro-F1, for int8 to be used


def fine_tune(job: TrainingJob, folder: Path) -> Answer:
    """Train, and write the member and its validation logits into `folder`."""
    config, shards = job.config, job.shards
    transformer = Transformer.find(config.encoder.name or ENGLISH)
    cutter = transformer.cutter(config.encoder.max_tokens)
    batches = Batches(shards, "train", cutter)
    steps = math.ceil(len(batches.texts) / config.train.batch_size)
    trainer = TorchTrainer(transformer, config, shards.frequencies(), steps * config.train.epochs)
    trainer.start_from_names([cutter(text).ids for text in label_texts(shards.labels, config)])
    validator = EncoderValidator(trainer, shards, cutter)
    cutter.say_how_many_are_cut([*batches.texts, *validator.part.texts])
    with closing(Chief(trainer, validator, job)) as chief:
        progress = chief.progress
        trainer.step = progress.step
        tokens = batches.lengths.sum() + _VALIDATION_COST * validator.part.lengths.sum()
        seconds = _seconds_a_token(trainer, batches, job) * tokens
        minutes = seconds * (config.train.epochs - progress.step / steps) / 60
        console.say(
            f"Fine-tuning {transformer.model.source} on {len(batches.texts):,} documents "
            f"({progress.setup['kernel']}, {progress.setup['precision']}) into {job.run_name}. "
            f"Expect about {math.ceil(minutes):,} min."
        )
        _run_epochs(trainer, batches, chief, job)
    member, logits, int8 = _best_member(transformer, chief, validator, job)
    member.save(folder)
    with logits:
        logits.save(folder / LOGITS)
    return Answer(
        setup=progress.setup,
        epochs=progress.epochs,
        best_epoch=progress.best_epoch,
        int8=int8,
        earlier_seconds=job.stopwatch.earlier_seconds,
    )


def _seconds_a_token(trainer: TorchTrainer, batches: Batches, job: TrainingJob) -> float:
    """Time the gradients of a few batches, which changes no weight."""
    first, *others = batches.shuffled(job.config.train.batch_size, 0, 0)[: 1 + _TIMED_BATCHES]
    trainer.find_gradient(batches.batch(first))
    stopwatch, timed = Stopwatch(), others or [first]
    for rows in timed:
        trainer.find_gradient(batches.batch(rows))
    return stopwatch.seconds / batches.lengths[np.concatenate(timed)].sum()


def _run_epochs(trainer: TorchTrainer, batches: Batches, chief: Chief, job: TrainingJob) -> None:
    settings, progress = job.config.train, chief.progress

    def after_step(step: Step) -> None:
        progress.step = trainer.step
        advance(step.documents)
        chief.after_step(step)

    with process.deferring_signals() as received:
        while progress.schedule_next_epoch(settings.epochs, settings.patience):
            epoch = len(progress.epochs) + 1
            order = batches.shuffled(settings.batch_size, job.config.seed, epoch)
            trainer.schedule = range(*(len(order) * epochs for epochs in progress.stretch))
            rest = order[progress.step - (epoch - 1) * len(order) :]
            with console.progress(
                f"Epoch {epoch}/{settings.epochs}", sum(map(len, rest))
            ) as advance:
                trainer.epoch(map(batches.batch, rest), after_step, progress.tally, received)
            if not chief.after_epoch(received):
                raise process.Stopped(received() or signal.SIGTERM)


def _best_member(
    transformer: Transformer, chief: Chief, validator: EncoderValidator, job: TrainingJob
) -> tuple[TunedMember, Scores, bool]:
    """Return the best epoch as a graph, its validation logits, and whether it is in int8."""
    weights = transformer.weights() | chief.checkpoints.best_weights
    kernel, bias = weights.pop(KERNEL), weights.pop(BIAS)
    cutter, cores = transformer.cutter(job.config.encoder.max_tokens), Hardware.of(job.config).cores

    def scored(int8: bool) -> tuple[TunedMember, Scores, bool]:
        graph = build_graph(transformer, weights, int8)
        member = TunedMember(Embedder(graph, cutter, transformer.model.source, cores), kernel, bias)
        documents = job.shards.documents("valid")
        return member, member_logits(member, documents, len(validator.part.texts), len(bias)), int8

    if job.config.encoder.int8 is not None:
        return scored(job.config.encoder.int8)
    member, logits, _ = scored(int8=True)
    exact = chief.progress.epochs[chief.progress.best_epoch - 1]["valid"]["micro_f1"]
    change = validator.score(logits).metrics["micro_f1"] - exact
    is_cheap = change > -_MOST_ROUNDING_COST
    console.say(
        f"Rounding to int8 changes the validation micro F1 by {100 * change:+.2f} points, so the "
        f"encoder will predict in {'int8' if is_cheap else 'float32'}."
    )
    if is_cheap:
        return member, logits, True
    logits.close()
    return scored(int8=False)
