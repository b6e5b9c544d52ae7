"""The reference network in PyTorch: batches of similar length and sparse Adam."""

import torch

from benchmarks.job import Figures, Job
from benchmarks.sample import length_batches
from textclf.system.machine import has_bfloat16


def train(job: Job, bfloat16: bool) -> Figures:
    if bfloat16 and not has_bfloat16():
        return {"outcome": "skipped: this CPU has no bfloat16"}
    embedding = torch.nn.Embedding(job.shards.manifest.vocabulary_size, 256, sparse=True)
    lstm = torch.nn.LSTM(256, 128)
    output = torch.nn.Linear(128, len(job.shards.labels))
    sparse_adam = torch.optim.SparseAdam([embedding.weight])
    adam = torch.optim.Adam([*lstm.parameters(), *output.parameters()], fused=True)
    batches = [[torch.from_numpy(part) for part in batch] for batch in length_batches(job)]

    def run(chosen: list[list[torch.Tensor]]) -> int:
        for ids, lengths, targets in chosen:
            with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
                vectors = embedding(ids.T.long())
                states = lstm(vectors.bfloat16() if bfloat16 else vectors)[0]
                last = states[lengths - 1, torch.arange(len(ids))]
                logits = output(torch.nn.functional.dropout(last, 0.1))
            torch.nn.BCEWithLogitsLoss()(logits.float(), targets).backward()
            for optimizer in (sparse_adam, adam):
                optimizer.step()
                optimizer.zero_grad()
        return sum(len(batch[0]) for batch in chosen)

    run(batches[:3])
    return {"rates": job.rates(lambda: run(batches)), "extrapolated": True}
