"""Compile all that a model needs to predict, ahead of time: python -m textclf.runs FOLDER"""

import sys

import numpy as np

from textclf.members.base import Hardware
from textclf.model.drift import DriftMonitor
from textclf.runs.finding import named_or_newest
from textclf.text.texts import Texts

_TEXTS = 1000  # enough to take the way of a large batch everywhere


def compile_programs(folder: str) -> None:
    """Score a batch and check it for drift, which fills the cache of compiled code."""
    bundle = named_or_newest(folder).load_bundle(Hardware(threads=1))
    model, monitor = bundle.model, DriftMonitor(bundle)
    texts = Texts.of(["a few words"])[np.zeros(_TEXTS, int)].with_columns(model.feature_columns)
    monitor.add(texts, model.scores(texts))
    monitor.readings()


if __name__ == "__main__":
    compile_programs(*sys.argv[1:])
