"""Compile all that a model needs to predict, ahead of time: python -m textclf.runs FOLDER"""

import sys

import numpy as np

from textclf.members.base import Hardware
from textclf.runs.finding import named_or_newest
from textclf.text.texts import Texts

_TEXTS = 1000  # enough to take the way of a large batch everywhere


def compile_programs(folder: str) -> None:
    """Score a batch, which fills the cache of compiled code."""
    model = named_or_newest(folder).load_bundle(Hardware(threads=1)).model
    model.scores(
        Texts.of(["a few words"])[np.zeros(_TEXTS, int)].with_columns(model.feature_columns)
    )


if __name__ == "__main__":
    compile_programs(*sys.argv[1:])
