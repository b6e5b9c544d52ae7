"""The reference network in PyTorch, with sparse Adam. It needs nothing else."""

from collections.abc import Callable, Sequence

import torch

Batch = Sequence[torch.Tensor]  # ids, lengths and targets


def make_trainer(
    vocabulary: int, labels: int, device: str, bfloat16: bool
) -> Callable[[Sequence[Batch]], int]:
    """Return a function that trains on batches, and returns their number of documents."""
    embedding = torch.nn.Embedding(vocabulary, 256, sparse=True, device=device)
    lstm = torch.nn.LSTM(256, 128, device=device)
    output = torch.nn.Linear(128, labels, device=device)
    sparse_adam = torch.optim.SparseAdam([embedding.weight])
    adam = torch.optim.Adam([*lstm.parameters(), *output.parameters()], fused=True)

    def run(batches: Sequence[Batch]) -> int:
        for batch in batches:
            ids, lengths, targets = (part.to(device, non_blocking=True) for part in batch)
            with torch.autocast(device, torch.bfloat16, enabled=bfloat16):
                vectors = embedding(ids.T.long())
                states = lstm(vectors.bfloat16() if bfloat16 else vectors)[0]
                last = states[lengths - 1, torch.arange(len(ids), device=device)]
                logits = output(torch.nn.functional.dropout(last, 0.1))
            torch.nn.BCEWithLogitsLoss()(logits.float(), targets).backward()
            for optimizer in (sparse_adam, adam):
                optimizer.step()
                optimizer.zero_grad()
        output.bias[0].item()  # waits for a GPU
        return sum(len(batch[0]) for batch in batches)

    return run
