"""Start a run from an earlier one: with its documents, and from its weights."""

import hashlib
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain

import numpy as np

from textclf.config import Config, Keys, flatten
from textclf.corpus.document import Document
from textclf.corpus.identity import with_texts
from textclf.errors import ConfigError, StorageError
from textclf.members import member_trainer
from textclf.members.base import EpochTrainer, Hardware, WarmStart
from textclf.runs.finding import learnt_texts, named_or_newest
from textclf.runs.run import Run
from textclf.shards.folder import Shards
from textclf.shards.joining import Join, rewritten
from textclf.shards.part_names import PARTS
from textclf.system import console
from textclf.text.pretrained import VECTORS_KEY

_LABELS_NAMED = 10
_HELD_OUT = ("valid", "test")
_FEWEST_TO_VALIDATE = 10


def shape_keys(config: Config, earlier: Keys, members: list[str]) -> dict[str, object]:
    """Return the `earlier` values of the keys that fix these members' shapes."""
    typed = config.layers.typed
    trainers = [t for t in map(member_trainer, members) if isinstance(t, EpochTrainer)]
    shape = {key: earlier[key] for trainer in trainers for key in trainer.shape_keys}
    for key, value in shape.items():
        if typed.get(key, value) != value:
            raise ConfigError(
                f"{config.train.start_from} has {key}={value}, not {typed[key]}, and its "
                f"weights would not fit. Type {key}={value}, or leave train.start_from out."
            )
    return shape


class Parent:
    """The run that `train.start_from` names."""

    def __init__(self, config: Config) -> None:
        name = config.train.start_from
        run = named_or_newest(name)
        if not isinstance(run, Run):
            raise ConfigError(
                f"train.start_from={name} is an export. Name the run it was made from."
            )
        model = run.load_model(Hardware(), with_dropped=True)
        self._run, self._labels, self.policy = run, model.labels, model.policy
        self.learnt, self._has_folds = learnt_texts(run, model), config.split.has_folds
        self._is_joined = False
        self._keys = flatten({"model": model.settings.model_dump()})
        self._warm_starts = {
            name: WarmStart(model.all_members[name], model.labels)
            for name in config.model.member_names
            if name in model.all_members and isinstance(member_trainer(name), EpochTrainer)
        }

    def passed_on(self, config: Config) -> Config:
        """Fill the config's layer for an earlier run: the shapes, and the tokens for new shards."""
        layers, keys = config.layers, shape_keys(config, self._keys, list(self._warm_starts))
        if self._warm_starts and config.data.path:
            if (name := config.tokenizer.pretrained) and not self._has_learnt_everything:
                console.say(f"The earlier model's tokens and vectors take the place of {name}.")
            layers = layers.without(VECTORS_KEY)
            keys[VECTORS_KEY] = str(self._run.model_folders.model)
        return replace(layers, earlier_run=keys).compose()

    def shards(self, own: Shards, config: Config) -> Shards:
        """Return what to train on, given the new corpus's shards, so that no score is flattered.

        Held-out documents that the earlier weights have learnt move into training. If too few
        would be left, the run does without those weights instead.

        config: before `passed_on`
        """
        shards = self._joined(own, config)
        needs_no_weights = not self._warm_starts or (
            self._is_joined and self._has_learnt_everything
        )
        if self.learnt is None or needs_no_weights or not self.gives_only_documents(shards):
            return shards
        settings, learnt = shards.manifest.settings, self.learnt
        is_new = ~np.isin(shards.text_keys("valid"), learnt)
        parts: dict[str, Iterable[Document]] = {part: shards.documents(part) for part in PARTS}
        if is_new.sum() >= min(_FEWEST_TO_VALIDATE, len(is_new) / 2) and not self._has_folds:
            moved = list(with_texts(shards.documents(*_HELD_OUT), learnt))
            parts |= {part: with_texts(parts[part], learnt, is_wanted=False) for part in _HELD_OUT}
            parts["train"] = chain(parts["train"], moved)
            console.warn(
                f"The earlier model has learnt {len(moved):,} of the held-out documents. They move "
                "into training, or they would flatter the scores."
            )
        elif not config.data.path:  # The shards have nothing of the earlier model's.
            return shards
        else:
            settings = settings.updated({VECTORS_KEY: config.tokenizer.pretrained})
        parts["train"] = chain(parts["train"], shards.unlabelled())
        mark = hashlib.sha256(learnt.tobytes()).hexdigest()
        return rewritten(shards, parts, shards.manifest.relabelling, settings, mark, config.threads)

    def _joined(self, shards: Shards, config: Config) -> Shards:
        """Return the shards with the earlier run's documents too, if those are wanted."""
        wanted = config.train.keep_documents
        earlier = None if wanted is False else self._run.whole_shards()
        if wanted and not earlier:
            raise StorageError(
                f"The shards that {self._run.folder} was trained on are gone, and its documents "
                "with them. Name its corpus too, with data.path=[EARLIER,NEW], and leave "
                "train.keep_documents out."
            )
        join = earlier and Join(earlier, shards)
        if not (join and join.changes_anything and (wanted or join.shares_labels)):
            return shards
        settings = shards.manifest.settings
        if self._has_learnt_everything:
            settings = settings.updated({VECTORS_KEY: config.tokenizer.pretrained})
        joined, self._is_joined = join.shards(settings, config.threads), True
        console.say(
            f"With the documents of {self._run.folder}, each in the part that it had, there are "
            f"{joined.manifest.documents:,}. To leave those out, type train.keep_documents=false."
        )
        relabelling = joined.manifest.relabelling
        notes = [*joined.manifest.notes, *relabelling.notes([*relabelling.renames, *joined.labels])]
        for note in notes:
            console.warn(f"In all documents together: {note}")
        return joined

    @property
    def _has_learnt_everything(self) -> bool:
        return "valid" in self._run.learnt_parts

    def gives_only_documents(self, shards: Shards) -> bool:
        """Tell whether its weights are left out: they have learnt what these shards hold out."""
        if self.learnt is None or not (self._warm_starts or self._has_learnt_everything):
            return False
        held_out = shards.text_keys(*(PARTS if self._has_folds else _HELD_OUT))
        return bool(np.isin(held_out, self.learnt).any())

    def warm_starts(self, shards: Shards) -> dict[str, WarmStart]:
        """Return the members that a run on these shards starts from."""
        return {} if self.gives_only_documents(shards) else self._warm_starts

    def notes(self, shards: Shards) -> list[str]:
        """Return warnings about what is lost, and about scores that may be flattered."""
        notes, is_joined = [], self._is_joined
        if lost := sorted({*shards.manifest.relabelling(self._labels)} - {*shards.labels}):
            remedy = "add documents that have them"
            if not is_joined and self._run.shards():
                remedy = "type train.keep_documents=true"
            notes.append(
                f"{len(lost):,} labels of the earlier model are not in this corpus, and the new "
                f"model will not have them: {console.some(lost, _LABELS_NAMED)}. "
                f"To keep them, {remedy}."
            )
        if self._warm_starts and self.gives_only_documents(shards) and not is_joined:
            notes.append(
                f"The weights of {self._run.folder} are left out, since they have learnt documents "
                "that are held out now. To start from them, hold out only new documents, with "
                "data.valid_path=FILE."
            )
        elif not (self._warm_starts or is_joined):
            notes.append(
                f"Nothing of {self._run.folder} carries over, since the two models share no member "
                "that learns in epochs. To keep what it knew, train on both corpora together."
            )
        elif self.learnt is None:
            notes.append(
                "The earlier model's shards are gone, so it is unknown whether it was trained on "
                "documents that are held out now. If it was, the scores are flattered."
            )
        return notes
