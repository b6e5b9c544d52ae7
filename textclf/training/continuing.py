"""Start a run from an earlier model's weights, on a corpus with other words and labels."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from textclf.config import Config, flatten, given, make_config
from textclf.errors import ConfigError
from textclf.members.lstm.weights import BY_LABEL, Weights
from textclf.model.model import WEIGHTS, Model
from textclf.runs import run as runs
from textclf.runs.export import is_export
from textclf.shards.cache import shards_of
from textclf.shards.folder import Shards
from textclf.system import console
from textclf.system.storage import read_arrays

_SHAPE = ("model.embedding_size", "model.units", "model.bidirectional", "model.pooling")


def shaped(config: Config, earlier: Mapping[str, Any]) -> Config:
    """Give the network the shape that the earlier keys describe."""
    keys = given(config)
    for key in _SHAPE:
        if keys.setdefault(key, earlier[key]) != earlier[key]:
            raise ConfigError(
                f"{config.train.start_from} has {key}={earlier[key]}, not {keys[key]}, and its "
                f"weights would not fit. Type {key}={earlier[key]}, or leave train.start_from out."
            )
    return make_config(keys)


class Parent:
    """The run that `train.start_from` names."""

    def __init__(self, name: str) -> None:
        self._folder = runs.find_run(name)
        if is_export(self._folder):
            raise ConfigError(
                f"train.start_from={name} is an export. Name the run it was made from."
            )
        model = Model.load(self._folder / runs.MODEL)
        self._keys = flatten({"model": model.config.model_dump()})
        self._labels, self._vocabulary = model.labels, model.tokenizer.vocabulary

    def shaped(self, config: Config) -> Config:
        """Give the network the parent's shape, and new shards the parent's tokens as well."""
        keys = given(shaped(config, self._keys))
        if config.data.path:
            if name := config.tokenizer.pretrained:
                console.say(f"The earlier model's tokens and vectors take the place of {name}.")
            keys["tokenizer.pretrained"] = str(self._folder / runs.MODEL)
        return make_config(keys)

    def notes(self, shards: Shards) -> list[str]:
        """Say what carries over, and return warnings for the report."""
        vocabulary = shards.tokenizer().vocabulary
        console.say(
            f"From {self._folder}: {len({*vocabulary} & {*self._vocabulary}):,} of "
            f"{len(vocabulary):,} tokens and {len({*shards.labels} & {*self._labels}):,} of "
            f"{len(shards.labels):,} labels keep their weights."
        )
        notes = []
        if lost := sorted({*self._labels} - {*shards.labels}):
            notes.append(
                f"{len(lost):,} labels of the earlier model are not in this corpus, and the new "
                f"model will not have them: {', '.join(lost[:10])}{', …' * (len(lost) > 10)}. "
                "To keep them, add documents that have them."
            )
        held_out = (shards.documents(part) for part in shards.manifest["splits"] if part != "train")
        if not (earlier := shards_of(self._folder)):
            notes.append(
                "The earlier model's shards are gone, so it is unknown whether it was trained on "
                "documents that are held out now. If it was, the scores are flattered."
            )
        elif seen := earlier.count_in_training(chain(*held_out)):
            notes.append(
                f"The earlier model was trained on {seen:,} of the documents that are held out "
                "now, which flatters the scores. Hold out only new ones, with split.by=order or "
                "data.valid_path=FILE."
            )
        for note in notes:
            console.warn(note)
        return notes

    def hand_down(self, shards: Shards, weights: Weights) -> None:
        """Overwrite `weights`, matching tokens and labels by name."""
        tokens = _matches(shards.tokenizer().vocabulary, self._vocabulary)
        labels = _matches(shards.labels, self._labels)
        for name, value in read_arrays(self._folder / runs.MODEL / WEIGHTS).items():
            if name == "embedding":
                weights[name][tokens[0]] = value[tokens[1]]
            elif name in BY_LABEL:
                weights[name][..., labels[0]] = value[..., labels[1]]
            else:
                weights[name][:] = value


def _matches(new: Sequence[str], old: Sequence[str]) -> np.ndarray:
    """Return int[2, shared names]: their places in each."""
    places = {name: number for number, name in enumerate(old)}
    pairs = [(number, places[name]) for number, name in enumerate(new) if name in places]
    return np.array(pairs, np.int64).reshape(-1, 2).T
