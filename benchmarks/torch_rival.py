"""PyTorch on the CPU, with batches of similar length."""

import torch

from benchmarks.job import Figures, Job
from benchmarks.sample import length_batches
from benchmarks.torch_network import make_trainer
from textclf.system.machine import has_bfloat16


def train(job: Job, bfloat16: bool) -> Figures:
    if bfloat16 and not has_bfloat16():
        return {"outcome": "skipped: this CPU has no bfloat16"}
    run = make_trainer(job.shards.manifest.vocabulary_size, len(job.shards.labels), "cpu", bfloat16)
    batches = [[torch.from_numpy(part) for part in batch] for batch in length_batches(job)]
    run(batches[:3])
    return {"rates": job.rates(lambda: run(batches)), "extrapolated": True}
