"""What one run will do, settled once: its members with their settings, its folds and its rule."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from textclf.config import Config, Keys, SplitConfig, as_words
from textclf.datasets.dataset import Dataset
from textclf.datasets.preparing import is_default_demo
from textclf.datasets.shards import Shards
from textclf.datasets.split import NOT_TEST
from textclf.errors import ConfigError
from textclf.members import MEMBERS, member_class, trainers
from textclf.members.base import CorpusSize, Fitted, Hardware, StudentTrainer, Trainer, WarmStart
from textclf.members.word_vectors import FEWEST_TEXTS
from textclf.runs.settings import RunSettings
from textclf.scoring.policy import Policy
from textclf.scoring.scores import LONG_TAIL
from textclf.system import log
from textclf.text.words import is_english

_FOLDS = 5
_ENOUGH_VALIDATION = 400  # documents, from which a blend and a threshold are tuned well
_FEWEST_FOR_FOLDS = 20  # training documents, and labels given to them
_LANGUAGE_SAMPLE = 200


@dataclass(frozen=True)
class Plan:
    """The trainers, the folds and the decision policy of one run, typed and settled once."""

    trainers: Mapping[str, Trainer]  # by member
    folds: int | None  # None to hold out the validation part alone
    refits: bool  # The members that are shipped learn from the validation part too.
    distills: bool  # The model is to hold quick members alone.
    policy: Policy  # for the decision rule
    hardware: Hardware
    unlabelled: int  # how many texts without labels there are
    earlier_run: str | None  # that this one continues
    warm_starts: Mapping[str, WarmStart]  # from that run
    settings: RunSettings  # to be stored with the run

    @classmethod
    def of(
        cls,
        settings: RunSettings,
        policy: Policy,
        unlabelled: int = 0,
        warm_starts: Mapping[str, WarmStart] | None = None,
    ) -> Self:
        """Make the plan that a run's settings come to."""
        keys = settings.keys
        members = trainers(keys)
        folds = keys["split.folds"] if (keys["split.folds"] or 0) > 1 else None
        return cls(
            trainers=members,
            folds=folds,
            refits=keys["train.refit"] or bool(folds),
            distills=keys["train.distill"] and not all(own.is_quick for own in members.values()),
            policy=policy,
            hardware=Hardware().with_keys(keys),
            unlabelled=unlabelled,
            earlier_run=keys["train.start_from"],
            warm_starts=warm_starts or {},
            settings=settings,
        )

    @property
    def learnt_parts(self) -> tuple[str, ...]:
        """The parts of the shards that the finished model has learnt from."""
        return NOT_TEST if self.refits else ("train",)

    @property
    def slow_members(self) -> list[str]:
        """Those that train in epochs."""
        return [name for name, trainer in self.trainers.items() if trainer.has_epochs]

    @property
    def student(self) -> tuple[str, StudentTrainer]:
        """The member that learns from the others if the plan `teaches`, and its trainer."""
        return next((n, t) for n, t in self.trainers.items() if isinstance(t, StudentTrainer))

    @property
    def teaches(self) -> bool:
        """Whether the members will label texts for a student to learn from.

        Quick members do that unasked for many unlabelled texts, since it costs little.
        """
        if not all(trainer.is_quick for trainer in self.trainers.values()):
            return self.distills
        has_student = any(isinstance(own, StudentTrainer) for own in self.trainers.values())
        return has_student and self.unlabelled >= FEWEST_TEXTS and len(self.trainers) > 1

    def with_keys(self, keys: Keys) -> Self:
        """Return the plan with other members, or other settings for them."""
        return self.of(
            self.settings.with_keys(keys), self.policy, self.unlabelled, self.warm_starts
        )

    def with_findings(self, fitted: Mapping[str, Fitted]) -> Self:
        """Return the plan with each trainer set to what its first fit found to be best."""
        settled = {
            n: own.with_keys(fitted[n].settled) for n, own in self.trainers.items() if n in fitted
        }
        return replace(self, trainers={**self.trainers, **settled})


def check_members(config: Config) -> None:
    """Refuse members that cannot be trained here, or not together."""
    members = trainers(config.flat())
    if len(in_epochs := [n for n, own in members.items() if own.has_epochs]) > 1:
        raise ConfigError(
            f"model.members: {' and '.join(in_epochs)} each train in epochs, and a run has room "
            "for the checkpoints of one. Leave the others out."
        )
    if config.data.feature_columns and not any(own.reads_columns for own in members.values()):
        raise ConfigError(
            "Only the linear baseline learns from data.feature_columns. Add model.baseline=true."
        )
    for trainer in members.values():
        trainer.check(config.typed)


def teaching_notes(keys: Keys) -> list[str]:
    """Warn if distillation was asked for, and all members are quick."""
    if not (keys["train.distill"] and all(own.is_quick for own in trainers(keys).values())):
        return []
    return [
        "train.distill=true does nothing here, since there is no slower member to learn from. "
        "For one, type model=pretrained."
    ]


def choose_run_keys(
    config: Config, dataset: Dataset, inherited: Keys, may_fold: bool
) -> dict[str, Any]:
    """Return a new run's keys: the config's, an earlier run's, and those that suit the corpus.

    A recipe's member that cannot work here is left out. The user's own all stay.
    """
    keys, size = config.flat() | dict(inherited), _corpus_size(dataset, bool(inherited), config)
    if "model.members" not in config.typed:
        for name in reversed(trainers(keys)):  # The first may stand in for one that is left out.
            if obstacle := trainers(keys)[name].obstacle(size, config.typed):
                log.info(f"The {member_class(name).title} is left out. {obstacle}")
                keys["model.members"] = [own for own in keys["model.members"] if own != name]
    adapts, everyone = config.train.adapt, trainers(keys | {"model.members": list(MEMBERS)})
    volunteers = [name for name, own in everyone.items() if own.is_volunteer(size, config.typed)]
    keys["model.members"] = list(dict.fromkeys([*keys["model.members"], *volunteers]))
    given, suited = config.given() | dict(inherited), _adapt_keys(keys, size, config.typed)
    if adapts and may_fold and _suits_folds(dataset.shards) and "train.refit" not in given:
        suited = {"split.folds": _FOLDS} | suited
    # Most of very many labels have so few examples that those of the validation part count.
    is_quick = all(trainer.is_quick for trainer in trainers(keys).values())
    if adapts and may_fold and is_quick and size.labels > LONG_TAIL:
        suited["train.refit"] = True
    chosen = {key: value for key, value in suited.items() if key not in given}
    if chosen:
        log.info(
            f"For {size.documents:,} documents of {size.tokens / size.documents:,.0f} tokens, "
            f"chose: {' '.join(as_words(chosen))}"
        )
    return keys | chosen


def adaptable_keys(config: Config) -> set[str]:
    """Return the keys whose values the corpus will decide."""
    suited = _adapt_keys(config.flat(), CorpusSize(documents=1, tokens=1, labels=1), config.typed)
    return {*suited, *["split.folds"] * config.train.adapt} - config.given().keys()


def _adapt_keys(keys: Keys, size: CorpusSize, typed: Keys) -> dict[str, Any]:
    suited: dict[str, Any] = {}
    for trainer in trainers(keys).values():
        suited |= trainer.choose_schedule(size, typed)
        if keys["train.adapt"]:
            suited |= trainer.choose_keys(size, typed)
    return suited


def _corpus_size(dataset: Dataset, is_continued: bool, config: Config) -> CorpusSize:
    shards, texts = dataset.shards, list(dataset.part("train")[:_LANGUAGE_SAMPLE].texts())
    train, has_vectors = shards.split("train"), bool(shards.manifest.settings.tokenizer.pretrained)
    return CorpusSize(
        train.documents,
        train.tokens,
        len(dataset.labels),
        has_vectors,
        is_english(texts),
        is_continued,
        shards.manifest.summary.unlabelled,
        is_demo=not config.data.path and is_default_demo(shards),
        model_labelled=len(dataset.model_labelled())
        if shards.manifest.summary.model_labelled
        else 0,
    )


def _suits_folds(shards: Shards) -> bool:
    """Tell whether the validation part is small, and was not of the user's own choosing."""
    settings, train = shards.manifest.settings, shards.split("train")
    return (
        settings.split.by == "labels"
        and settings.split.valid == SplitConfig().valid
        and not settings.data.valid_path
        and shards.split("valid").documents < _ENOUGH_VALIDATION
        and min(train.documents, sum(train.labels.values())) >= _FEWEST_FOR_FOLDS
    )


def token_notes(keys: Keys, shards: Shards) -> list[str]:
    """Return the warnings for a network. One that reads only openings is not cut by the shards."""
    manifest, excerpt = shards.manifest, keys.get("model.max_tokens")
    reads_whole = not excerpt or excerpt >= manifest.settings.tokenizer.max_tokens
    return [
        own for own in manifest.summary.token_warnings(reads_whole) if own not in manifest.notes
    ]
