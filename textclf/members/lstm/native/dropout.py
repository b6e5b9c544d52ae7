"""Dropout masks. They depend on the seed and the place alone, so they are made anew, not kept."""

import numpy as np

from textclf.native.compiler import inlined
from textclf.native.vectors import Vector, splat, uniform, where

WORD_SITE, EMBEDDING_SITE, POOLED_SITE, ATTENTION_SITE = range(4)
_SITES = 4
# SplitMix64's constants.
_STEP, _FIRST, _SECOND = map(
    np.uint64, (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB)
)
_KEY_RANGE = 2**32


@inlined
def mask_key(seed: int, site: int, item: int) -> int:
    """Return 32 random bits for one token or document at one site of the network."""
    bits = np.uint64(seed) + np.uint64(item * _SITES + site) * _STEP
    bits = (bits ^ (bits >> np.uint64(30))) * _FIRST
    bits = (bits ^ (bits >> np.uint64(27))) * _SECOND
    return int(bits >> np.uint64(32))


@inlined
def mask(key: int, column: int, rate: float) -> Vector:
    """Return 0 in a share `rate` of the lanes, and in the others what keeps the mean at 1."""
    if rate == 0:
        return splat(1)
    return where(uniform(key, column) < rate, 0, 1 / (1 - rate))


@inlined
def whole_mask(key: int, rate: float) -> float:
    """Do what `mask` does, with one draw for a whole row."""
    return 0.0 if key < rate * _KEY_RANGE else 1 / (1 - rate)
