"""The epochs of a run: train, validate, log, keep the best, stop early."""

import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from textclf import console
from textclf.config import Config, ThresholdConfig, TrainConfig, flatten
from textclf.inference.weights import Weights, initial_weights
from textclf.machine import peak_memory_mb, release_memory
from textclf.nn import runtime
from textclf.nn.dashboard import Dashboard
from textclf.nn.network import Network
from textclf.nn.pipeline import Batch, Pipeline
from textclf.nn.trainer import Trainer
from textclf.scoring.blend import NETWORK, Blend, blended
from textclf.scoring.metrics import measure
from textclf.scoring.outcome import Outcome
from textclf.scoring.ranking import Ranking
from textclf.scoring.scores import Scores
from textclf.scoring.thresholds import tune_thresholds
from textclf.shards.folder import Shards

_STEPS_BETWEEN_LOGS = 20
_STEPS_BEFORE_PROFILE = 10
_VALIDATION_BATCH = 128


class Validation(NamedTuple):
    metrics: dict[str, Any]
    ranking: Ranking
    logits: Scores

    @property
    def merit(self) -> tuple[float, float]:
        return self.metrics["micro_f1"], -self.metrics["loss"]


def make_trainer(config: Config, shards: Shards) -> tuple[Trainer, Pipeline]:
    """Set up an untrained network, its trainer and its batches."""
    settings, part = config.train, shards.split("train")
    counts = np.array([part["labels"][name] for name in shards.labels])
    frequencies = (counts + 0.5) / (part["documents"] + 1)
    vocabulary_size = shards.manifest["vocabulary_size"]
    network = Network(
        config.model,
        initial_weights(config.model, vocabulary_size, frequencies, config.seed, shards.vectors()),
        runtime.start(config),
        shards.manifest["settings"]["tokenizer.max_tokens"],
    )
    batches = Pipeline(shards, "train", settings.batch_size, True, settings.deterministic)
    steps = batches.steps * settings.epochs
    return Trainer(network, settings, frequencies, steps, config.seed), batches


def fit(config: Config, shards: Shards, folder: Path) -> tuple[Weights, Scores, dict[str, Any]]:
    """Return the best epoch's weights and validation logits, and the history for metrics.json."""
    trainer, batches = make_trainer(config, shards)
    network = trainer.network
    validator = _Validator(shards, config.train)
    console.say(
        f"Training {config.model.name} on {batches.documents:,} documents with "
        f"{len(shards.labels):,} labels ({network.runtime.kernel} kernel, "
        f"{network.runtime.precision}) into {folder}."
    )
    epochs: list[dict[str, Any]] = []
    best: Validation | None = None
    weights = network.weights()  # the best epoch's, overwritten in place so that memory stays flat
    with Dashboard(folder / "tensorboard") as dashboard:
        chosen = flatten(config.model_dump(include={"model", "train", "seed"}))
        shaped = {k: v for k, v in shards.manifest["settings"].items() if k.startswith("tokenizer")}
        dashboard.hyperparameters(chosen | shaped, ascii(str(folder))[1:-1])
        for epoch in range(1, config.train.epochs + 1):
            figures = _train_epoch(trainer, batches, config, epoch, dashboard)
            release_memory()
            start = time.perf_counter()
            validation = validator.score(network)
            figures["valid_seconds"] = time.perf_counter() - start
            release_memory()
            figures["peak_memory_mb"] = peak_memory_mb()
            valid = validation.metrics
            epochs.append({"epoch": epoch, **figures, "valid": valid})
            dashboard.scalars("epoch", figures, epoch)
            dashboard.scalars("valid", {k: v for k, v in valid.items() if k != "documents"}, epoch)
            dashboard.curves(validation.ranking, shards.labels, valid["documents"], epoch)
            console.say(
                f"Epoch {epoch}: {figures['train_seconds']:,.1f} s, "
                f"{figures['documents_per_second']:,.0f} documents/s, loss {figures['loss']:.4f}, "
                f"micro F1 {valid['micro_f1']:.4f}, macro F1 {valid['macro_f1']:.4f}"
            )
            if best is None or validation.merit > best.merit:
                if best:
                    best.logits.close()
                best, best_epoch = validation, epoch
                for name, variable in network.variables.items():
                    weights[name][:] = variable.numpy()
            else:
                validation.logits.close()
            if epoch - best_epoch >= config.train.patience:
                console.say(f"Stopping early: no epoch has beaten epoch {best_epoch}.")
                break
    assert best is not None
    metrics = {
        "kernel": network.runtime.kernel,
        "precision": network.runtime.precision,
        "epochs": epochs,
        "best_epoch": best_epoch,
    }
    return weights, best.logits, metrics


def _train_epoch(
    trainer: Trainer, batches: Pipeline, config: Config, epoch: int, dashboard: Dashboard
) -> dict[str, float]:
    losses: list[float] = []
    steps = min(config.train.profile_steps, batches.steps) if epoch == 1 else 0
    first = min(_STEPS_BEFORE_PROFILE, batches.steps - steps)
    title = f"Epoch {epoch}/{config.train.epochs}"
    with console.progress(title, batches.documents) as advance, ExitStack() as profiling:

        def watched(stream: Iterable[Batch]) -> Iterator[Batch]:
            for step, batch in enumerate(stream):
                if steps and step == first:
                    profiling.enter_context(dashboard.profile())
                elif step == first + steps:
                    profiling.close()
                yield batch

        def after_step(documents: int, loss: float) -> None:
            advance(documents)
            losses.append(loss)
            if trainer.step % _STEPS_BETWEEN_LOGS == 0:
                values = {"loss": sum(losses) / len(losses), "learning_rate": trainer.rate()}
                dashboard.scalars("step", values, trainer.step)
                losses.clear()

        tally = trainer.epoch(watched(batches.epoch(config.seed, epoch)), after_step)
    if tally.is_starved and not steps:
        console.warn(
            f"Training waited for its input {tally.waiting_seconds / tally.seconds:.0%} of the "
            "time. Put the shards on a local disk (shard.dir=FOLDER), or try "
            "train.deterministic=false."
        )
    return {
        "train_seconds": tally.seconds,
        "documents": tally.documents,
        "loss": tally.loss_sum / tally.documents,
        "documents_per_second": tally.documents / tally.seconds,
        "tokens_per_second": tally.tokens / tally.seconds,
        "input_wait_share": tally.waiting_seconds / tally.seconds,
    }


class _Validator:
    def __init__(self, shards: Shards, config: TrainConfig) -> None:
        longest = shards.manifest["splits"]["valid"]["longest"]
        size = min(_VALIDATION_BATCH, max(config.max_batch_tokens // longest, 1))
        self._batches = Pipeline(shards, "valid", size, shuffle=False)
        self._rows, self._truth = shards.truth("valid")

    def score(self, network: Network) -> Validation:
        logits = Scores(self._truth.shape[1])
        with console.progress("Validating", self._batches.documents) as advance:
            for batch in self._batches.epoch(0, 0):
                block = network.logits(batch.ids.numpy(), batch.lengths.numpy())
                places = np.searchsorted(self._rows, batch.rows.numpy())
                for place, row in zip(places.tolist(), block, strict=True):
                    logits.put(place, row[None])
                advance(len(block))
        with blended(Blend.even([NETWORK], logits.labels), {NETWORK: logits}) as scores:
            ranking = Ranking.of(scores, self._truth)
            thresholds = tune_thresholds(ranking, ThresholdConfig())
            outcome = Outcome(scores, self._truth, ranking, thresholds)
            return Validation(measure(outcome), ranking, logits)
