"""Fill a config's corpus layer with what the members' trainers choose."""

import itertools
from dataclasses import replace
from typing import Any

from textclf.config import Config, Keys, SplitConfig, as_words
from textclf.members import member_class, member_trainer
from textclf.members.base import CorpusSize
from textclf.shards.folder import Shards
from textclf.system import console
from textclf.text.language import is_english

_FOLDS = 5
_ENOUGH_VALIDATION = 400  # documents, from which a blend and a threshold are tuned well
_FEWEST_FOR_FOLDS = 20  # training documents, and labels given to them
_LANGUAGE_SAMPLE = 200


def corpus_size(shards: Shards) -> CorpusSize:
    """Return what the trainers may know of a corpus when they choose."""
    train, has_vectors = shards.split("train"), bool(shards.manifest.settings.tokenizer.pretrained)
    texts = [d.text for d in itertools.islice(shards.documents("train"), _LANGUAGE_SAMPLE)]
    labels = len(shards.labels)
    return CorpusSize(train.documents, train.tokens, labels, has_vectors, is_english(texts))


def suits_folds(shards: Shards) -> bool:
    """Tell whether the validation part is small, and was not of the user's own choosing."""
    settings, train = shards.manifest.settings, shards.split("train")
    return (
        settings.split.by == "labels"
        and settings.split.valid == SplitConfig().valid
        and not settings.data.valid_path
        and shards.split("valid").documents < _ENOUGH_VALIDATION
        and min(train.documents, sum(train.labels.values())) >= _FEWEST_FOR_FOLDS
    )


def adapted(config: Config, size: CorpusSize, resumed: Keys, with_folds: bool = False) -> Config:
    """Leave out members that cannot work. With `train.adapt`, choose and print the unset keys.

    resumed: the keys of the run that is being resumed, whose earlier choices stand
    """
    members = resumed.get("model.members") or _suitable_members(config, size)
    own_members = {"model.members": members} if members != config.model.members else {}
    given = config.given()
    if own_members:
        config = replace(config.layers, corpus=own_members).compose()
    if not config.train.adapt:
        return config
    suited: dict[str, Any] = {}
    if with_folds and "train.refit" not in given:
        suited["split.folds"] = _FOLDS
    for name in config.model.member_names:
        suited |= member_trainer(name).choose_keys(config, size)
    chosen = {key: resumed.get(key, value) for key, value in suited.items() if key not in given}
    if shown := as_words({key: value for key, value in chosen.items() if value is not None}):
        console.say(
            f"For {size.documents:,} documents of {size.tokens / size.documents:,.0f} tokens, "
            f"chose: {' '.join(shown)}"
        )
    return replace(config.layers, corpus=own_members | chosen).compose()


def adaptable_keys(config: Config) -> set[str]:
    """Return the keys whose values the corpus will decide, for --help."""
    if not config.train.adapt:
        return set()
    any_size = CorpusSize(documents=1, tokens=1, labels=1, has_vectors=False)
    trainers = map(member_trainer, config.model.member_names)
    keys = {key for trainer in trainers for key in trainer.choose_keys(config, any_size)}
    return {*keys, "split.folds"} - config.given().keys()


def _suitable_members(config: Config, size: CorpusSize) -> list[str]:
    """Return the recipe's members, less those that cannot work here. The user's own all stay."""
    members = list(config.model.members)
    for name in () if "model.members" in config.layers.typed else config.model.members:
        if obstacle := member_trainer(name).obstacle(config, size):
            console.warn(f"The {member_class(name).title} is left out. {obstacle}")
            members.remove(name)
    return members
