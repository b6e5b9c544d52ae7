"""The work of PyTorch's trial: a small transformer, as `model=encoder` fine-tunes one."""

import torch

from textclf.system.cards.trial import Result, least_seconds
from textclf.system.machine import has_bfloat16

_WIDTH, _HEADS, _LAYERS = 384, 12, 2
_DOCUMENTS, _TOKENS = 16, 64


def count_cards() -> int:
    """Fine-tuning uses the first card alone."""
    return int(torch.cuda.is_available())


def is_quick_in_bfloat16(device: str) -> bool:
    """Tell whether "cpu" or "cuda" has instructions for it."""
    if device == "cpu":
        return has_bfloat16()
    return torch.cuda.is_bf16_supported(including_emulation=False)


def work(card: int | None, cores: int) -> Result:
    """Compute states and gradients in float32, and time steps in the device's best precision."""
    device = "cpu" if card is None else "cuda"
    torch.set_num_threads(cores)
    torch.manual_seed(0)
    layer = torch.nn.TransformerEncoderLayer(
        _WIDTH, _HEADS, 4 * _WIDTH, 0, "gelu", batch_first=True
    )
    body = torch.nn.TransformerEncoder(layer, _LAYERS).to(device)
    inputs, targets = torch.randn(2, _DOCUMENTS, _TOKENS, _WIDTH).to(device)
    adam = torch.optim.AdamW(body.parameters(), fused=True)

    def find_gradient(in_bfloat16: bool) -> torch.Tensor:
        adam.zero_grad()
        with torch.autocast(device, torch.bfloat16, enabled=in_bfloat16):
            states = body(inputs).float()
        (states * targets).mean().backward()
        return states

    def step() -> float:
        states = find_gradient(is_quick_in_bfloat16(device))
        adam.step()
        return states.sum().item()  # which waits for a GPU

    tensors = {"states": find_gradient(in_bfloat16=False)}
    tensors |= {name: weight.grad for name, weight in body.named_parameters()}
    arrays = {name: own.detach().cpu().numpy().copy() for name, own in tensors.items()}
    return Result(arrays, least_seconds(step))
