"""textclf itself, through the code that its commands run."""

import itertools
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.job import Figures, Job
from benchmarks.limit import arithmetic_limit
from textclf.api.loading import load
from textclf.corpus.relabelling import Relabelling
from textclf.members.base import Hardware, Monitor, Workplace
from textclf.members.epochs.learner import Batch
from textclf.members.lstm.fitting import make_worker
from textclf.members.lstm.member import LSTMMember
from textclf.members.lstm.trainer import LSTMTrainer
from textclf.model.bundle import Bundle
from textclf.model.files import save_bundle
from textclf.model.model import Model
from textclf.runs.metrics import RunMetrics
from textclf.runs.run import Run
from textclf.scoring.blend import FEATURES, Blend
from textclf.scoring.decision import DecisionRule
from textclf.scoring.policy import Policy

_PREDICTED = 4096


def train(job: Job, keys: dict[str, Any], whole_epoch: bool = False) -> Figures:
    """Time an epoch, or some steps of one, with its input. The epoch before is the warm-up."""
    learner, pipeline, _ = make_worker(LSTMTrainer().with_keys(keys), job.part("train"))
    if learner.setup["kernel"] != keys.get("model.kernel", "native"):
        return {"outcome": "skipped: no GPU"}
    epochs = pipeline.epochs(0, 0, skipped=max(pipeline.steps - 3, 0))
    warm_up = list(filter(None, next(epochs)))
    rest = pipeline.documents % len(warm_up[0].rows)  # rivals, too, meet their batch sizes first
    short = [Batch(*(part[-rest:] for part in warm_up[0]))]
    learner.epoch(warm_up + short, lambda *_: None)
    marks = [(time.perf_counter(), 0)]
    deadline = float("inf") if whole_epoch else marks[0][0] + job.repeats * job.seconds
    batches = itertools.takewhile(
        lambda _: marks[-1][0] < deadline or len(marks) <= job.repeats, next(epochs)
    )
    tally = learner.epoch(batches, lambda step: marks.append((time.perf_counter(), step.documents)))
    steps = np.stack([np.diff([mark[0] for mark in marks]), [mark[1] for mark in marks[1:]]], 1)
    # On a GPU, steps are reported in bursts.
    bursts = max(len(steps) // learner.steps_between_reads, 1)
    stretches = np.array_split(steps, min(job.repeats, bursts))
    distinct = sum(len(np.unique(batch.ids)) for batch in warm_up)
    tokens = sum(int(batch.lengths.numpy().sum()) for batch in warm_up)
    flops_per_token = 3 * 2 * 512 * (128 + 256 * distinct / tokens)
    precision, limit = learner.setup["precision"], {}
    if learner.setup["kernel"] == "native":
        limit = {"limit_gflops": arithmetic_limit(precision, learner.setup["threads"])}
    return limit | {
        "rate": tally.documents / tally.seconds,
        "rates": [stretch[:, 1].sum() / stretch[:, 0].sum() for stretch in stretches],
        "extrapolated": tally.documents < pipeline.documents,
        "input_wait_share": tally.waiting_seconds / tally.seconds,
        "precision": precision,
        "gflops": flops_per_token * tally.tokens / tally.seconds / 1e9,
    }


def untrained_run(job: Job) -> Path:
    """Write a run of the reference network as it starts. Speed does not depend on the weights."""
    shards, run = job.shards, Run(job.work / "untrained")
    if not run.is_finished:
        labels = len(shards.labels)
        weights = make_worker(LSTMTrainer(), job.part("train")).learner.weights()
        network = LSTMMember(shards.tokenizer(), labels, weights, Hardware())
        blend = Blend({"network": np.eye(FEATURES)[0].tolist()}, np.zeros(labels), np.zeros(labels))
        rule = DecisionRule(np.full(labels, 0.5))
        model = Model(shards.labels, {"network": network}, blend, rule)
        save_bundle(Bundle(model, Policy(), rule, None, Relabelling(), False), run.model_folders)
        run.write_metrics(RunMetrics({}, {}, None, {}, [], 0))
    return run.folder


def predict(job: Job) -> Figures:
    """Time prediction from raw text, in bulk and one document at a time."""
    classifier = load(untrained_run(job))
    texts = list(job.part("valid")[:_PREDICTED].texts())
    classifier.predict(texts[:256])
    waits = []
    for text in texts[:100]:
        start = time.perf_counter()
        classifier.predict([text])
        waits.append(1000 * (time.perf_counter() - start))
    rates = job.rates(lambda: len(classifier.predict(texts)))
    return {"rates": rates, "median_ms": statistics.median(waits), "worst_ms": max(waits)}


def score(job: Job, keys: dict[str, Any]) -> Figures:
    """Train to the end once for each repeat, with the repeat's number as the seed."""
    scores = []
    for seed in range(job.repeats):
        run = Run(Path(tempfile.mkdtemp(dir=job.work)))
        trainer = LSTMTrainer(seed=seed).with_keys(keys)
        place = Workplace(run.checkpoints, Monitor("", run.tensorboard))
        history = trainer.fit(job.part("train"), job.part("valid"), place).history
        assert history
        scores.append(history.epochs[history.best_epoch - 1]["valid"]["micro_f1"])
    return {"micro_f1": scores}
