"""Carry an earlier network's weights over to one with other tokens and labels."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from textclf.members.base import WarmStart
from textclf.members.lstm.member import LSTMMember
from textclf.members.lstm.weights import BY_LABEL, Weights
from textclf.shards.folder import Shards
from textclf.system import console


def warm_start(weights: Weights, shards: Shards, earlier: WarmStart) -> None:
    """Overwrite `weights` with the earlier ones, matching tokens and labels by name."""
    network, vocabulary = cast(LSTMMember, earlier.member), shards.tokenizer().vocabulary
    new_tokens, old_tokens = _matches(vocabulary, network.tokenizer.vocabulary)
    new_labels, old_labels = _matches(shards.labels, earlier.labels)
    for name, value in network.weights.items():
        if name == "embedding":
            weights[name][new_tokens] = value[old_tokens]
        elif name in BY_LABEL:
            weights[name][..., new_labels] = value[..., old_labels]
        else:
            weights[name][:] = value
    console.say(
        f"From the earlier run, {len(new_tokens):,} of {len(vocabulary):,} tokens and "
        f"{len(new_labels):,} of {len(shards.labels):,} labels keep their weights."
    )


def _matches(new: Sequence[str], old: Sequence[str]) -> np.ndarray:
    """Return int[2, shared names]: their places in each."""
    places = {name: number for number, name in enumerate(old)}
    pairs = [(number, places[name]) for number, name in enumerate(new) if name in places]
    return np.array(pairs, np.int64).reshape(-1, 2).T
