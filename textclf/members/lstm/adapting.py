"""Choose the settings that the user left open from the size of the corpus alone."""

import math
from collections.abc import Mapping
from typing import Any

from textclf.config import Config, given, make_config
from textclf.members.lstm.weights import ATTENTION_CELLS
from textclf.system import console

_STEPS = 1300  # about where the network stops gaining on a corpus of under 100,000 documents
_TOKENS = 15_000_000  # to read in all, unless the fewest epochs take more
_MANY_TOKENS = 10_000_000  # in an epoch, past which overfitting is no longer the worry
_MOST_ATTENDED_LABELS = 1000  # Attention costs time and memory for each token and label.


def adapted(config: Config, manifest: Mapping[str, Any], earlier: Mapping[str, Any]) -> Config:
    """earlier: the keys of the run that is being resumed, whose choices stand"""
    if not config.train.adapt:
        return config
    part, labels, fixed = manifest["splits"]["train"], len(manifest["labels"]), given(config)
    documents, tokens = part["documents"], part["tokens"]
    is_large, is_pretrained = (
        tokens > _MANY_TOKENS,
        bool(manifest["settings"]["tokenizer.pretrained"]),
    )
    size = 128 if documents >= 20_000 else 64 if documents >= 8000 else 32
    steps = math.ceil(documents / fixed.get("train.batch_size", size))
    epochs = max(min(round(_STEPS / steps), _TOKENS // tokens, 20), 2)
    if config.train.start_from:
        epochs = math.ceil(epochs / 2)
    chosen = {
        "train.batch_size": size,
        "train.epochs": epochs,
        "train.patience": max(3, math.ceil(300 / steps)),
        "train.rare_label_weight": 0.0 if is_large else 0.2,
        "model.pooling": "attention" if labels <= _MOST_ATTENDED_LABELS else "mean_max",
        "model.bidirectional": is_pretrained
        and tokens * fixed.get("train.epochs", epochs) < _TOKENS / 4,
        "model.dropout": 0.1 if is_large else 0.3,
        "model.embedding_dropout": 0.0 if is_large else 0.2,
    }
    if fixed.get("model.pooling", chosen["model.pooling"]) == "attention":
        most = min(config.train.max_batch_tokens, ATTENTION_CELLS // labels)
        chosen["train.max_batch_tokens"] = most
    chosen = {key: earlier.get(key, value) for key, value in chosen.items() if key not in fixed}
    console.say(
        f"For {documents:,} documents of {tokens / documents:,.0f} tokens, chose: "
        + " ".join(f"{key}={value}".lower() for key, value in chosen.items())
    )
    return make_config(fixed | chosen)
