"""Fill a config's corpus layer with what the members' trainers choose."""

from dataclasses import replace
from typing import Any

from textclf.config import Config, Keys
from textclf.members import member_trainer
from textclf.members.base import CorpusSize
from textclf.shards.folder import Shards
from textclf.system import console


def corpus_size(shards: Shards) -> CorpusSize:
    """Return what the trainers may know of a corpus when they choose."""
    train, has_vectors = shards.split("train"), bool(shards.manifest.settings.tokenizer.pretrained)
    return CorpusSize(train.documents, train.tokens, len(shards.labels), has_vectors)


def adapted(config: Config, size: CorpusSize, resumed: Keys) -> Config:
    """With `train.adapt`, choose the keys that no layer has set, and print them.

    resumed: the keys of the run that is being resumed, whose earlier choices stand
    """
    if not config.train.adapt:
        return config
    given = config.given()
    chosen: dict[str, Any] = {}
    for name in config.model.member_names:
        suited = member_trainer(name).choose_keys(config, size)
        chosen |= {k: resumed.get(k, value) for k, value in suited.items() if k not in given}
    if chosen:
        console.say(
            f"For {size.documents:,} documents of {size.tokens / size.documents:,.0f} tokens, "
            "chose: " + " ".join(f"{key}={value}".lower() for key, value in chosen.items())
        )
    return replace(config.layers, corpus=chosen).compose()


def adaptable_keys(config: Config) -> set[str]:
    """Return the keys whose values the corpus will decide, for --help."""
    if not config.train.adapt:
        return set()
    any_size = CorpusSize(documents=1, tokens=1, labels=1, has_vectors=False)
    trainers = map(member_trainer, config.model.member_names)
    keys = {key for trainer in trainers for key in trainer.choose_keys(config, any_size)}
    return keys - config.given().keys()
