"""An encoder as PyTorch's module: loading it, pooling its states, and exporting its graph."""

import logging
import warnings
from pathlib import Path
from typing import Any

import torch
import transformers

from textclf.members.encoder.transformer import Transformer
from textclf.members.onnx.graph import MOST_WEIGHT_BYTES

_SAMPLE_TOKENS, _OPSET = 9, 18


def load(transformer: Transformer) -> Any:
    """Build transformers' own module for this kind of model, and fill it from safetensors."""
    model = transformer.model
    if (kind := transformer.config.get("model_type")) not in transformers.CONFIG_MAPPING:
        raise model.refusal(f"is a {kind} model, which this version of transformers lacks")
    settings = transformers.AutoConfig.for_model(**transformer.config)
    weights = {name: torch.tensor(own.astype("float32")) for name, own in model.tensors.items()}
    transformers.logging.disable_progress_bar()
    body, found = transformers.MODEL_MAPPING[type(settings)].from_pretrained(
        None, config=settings, state_dict=weights, dtype=torch.float32, output_loading_info=True
    )
    if needed := sorted(name for name in found["missing_keys"] if not name.startswith("pooler.")):
        raise model.refusal(f"lacks the weights {needed[0]}")
    if 4 * body.num_parameters() > MOST_WEIGHT_BYTES:
        raise model.refusal("is over ONNX's limit of 2 GB")
    return body


def vectors(
    transformer: Transformer, states: torch.Tensor, is_pooled: torch.Tensor
) -> torch.Tensor:
    """Return float32[batch, width], as the encoder's graph does for each text.

    states: float32[batch, time, width]
    is_pooled: float32[batch, time], 0 for padding and for a prompt that does not count
    """
    vector = torch.cat([_pool(mode, states, is_pooled) for mode in transformer.poolings], dim=1)
    for layer in transformer.layers:
        if layer:
            kernel, bias = (torch.tensor(own, device=states.device) for own in layer[:2])
            vector = getattr(torch.nn, layer.activation)()(vector @ kernel + bias)
        else:
            vector = torch.nn.functional.normalize(vector)
    return vector


def _pool(mode: str, states: torch.Tensor, is_pooled: torch.Tensor) -> torch.Tensor:
    places = is_pooled * torch.arange(1, states.shape[1] + 1, device=states.device)
    if mode in ("cls", "lasttoken"):
        return states[range(len(states)), (is_pooled if mode == "cls" else places).argmax(dim=1)]
    if mode == "max":
        return states.masked_fill(is_pooled[..., None] == 0, -torch.inf).amax(dim=1)
    weights = places if mode == "weightedmean" else is_pooled
    total = weights.sum(dim=1, keepdim=True)
    total = total.sqrt() if mode == "mean_sqrt_len_tokens" else total
    return (states * weights[..., None]).sum(dim=1) / total


class _States(torch.nn.Module):
    """From one text's ids to its states."""

    def __init__(self, body: Any) -> None:
        super().__init__()
        self.body = body

    def forward(self, input_ids: torch.Tensor) -> torch.Tensor:
        return self.body(input_ids)[0]


def export(transformer: Transformer, body: Any, path: Path) -> None:
    """Write the graph from `input_ids` to `last_hidden_state`, for a text of any length."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    body.set_attn_implementation("eager")
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(
                _States(body).cpu().eval(),
                (torch.full((1, _SAMPLE_TOKENS), 5),),
                path,
                output_names=["last_hidden_state"],
                dynamic_shapes=({1: torch.export.Dim.DYNAMIC},),
                opset_version=_OPSET,
                external_data=False,
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = type(error.__cause__ or error).__name__
        raise transformer.model.refusal(f"cannot be exported by PyTorch ({cause})") from None
