"""The reference network in PyTorch, with sparse Adam. It needs nothing but PyTorch and NumPy."""

import json
import sys
import time
from collections.abc import Callable, Sequence

import numpy as np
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


def _rates(file: str, device: str, vocabulary: int, passes: int) -> dict[str, float]:
    parts = [torch.from_numpy(part) for part in np.load(file).values()]
    batches = [parts[first : first + 3] for first in range(0, len(parts), 3)]
    has_bfloat16 = device == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    rates = {}
    for precision in ("float32", "bfloat16") if has_bfloat16 else ("float32",):
        run = make_trainer(vocabulary, parts[2].shape[1], device, precision == "bfloat16")
        run(batches)
        start = time.perf_counter()
        rates[precision] = run(batches * passes) / (time.perf_counter() - start)
    return rates


if __name__ == "__main__":
    print(json.dumps(_rates(sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4]))))
