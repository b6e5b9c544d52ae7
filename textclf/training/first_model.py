"""A first model from the labels' descriptions and unlabelled texts, before anything is labelled."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
from scipy import sparse

from textclf.config import Config, as_list, nest
from textclf.corpus.detect import names
from textclf.corpus.detect.refusals import NoSuchColumn
from textclf.corpus.documents import Documents
from textclf.corpus.files import find_files
from textclf.corpus.label_files import read_descriptions, read_relabelling
from textclf.corpus.labels import label_key
from textclf.corpus.layout import UNLABELLED
from textclf.corpus.rejects import pass_over, rejecting
from textclf.corpus.revisions import holds_suggestions, open_labelled
from textclf.datasets.settings import ShardSettings
from textclf.datasets.sources import open_readers, open_unlabelled, sample_unlabelled
from textclf.errors import ConfigError, DataError
from textclf.members import trainers
from textclf.members.base import CorpusSize, Member, Trainer
from textclf.members.descriptions import label_texts
from textclf.model.bundle import Bundle
from textclf.model.model import Model
from textclf.runs.metrics import RunMetrics
from textclf.runs.run import Run
from textclf.runs.settings import RunSettings, ShardsUsed
from textclf.scoring.blend import FEATURES, Blend
from textclf.scoring.decision import DecisionRule, LabelStructure
from textclf.scoring.guesses import GuessedRule
from textclf.scoring.policy import Policy
from textclf.scoring.review import ScoreSample
from textclf.scoring.scores import label_matrix
from textclf.system import log
from textclf.text.texts import Texts
from textclf.text.words import is_english
from textclf.training.assessment import Assessment
from textclf.training.plan import Plan
from textclf.training.publishing import publish
from textclf.training.workplaces import Workplaces

MOST_LABELS, FEWEST_TEXTS = 2000, 10
_MOST_CHARACTERS, _MOST_CELLS = 3_000_000, 10_000_000  # texts times labels
USES_OF_REMARKS = 1.2  # on average, of the values in a column that holds no labels
_ANSWER_WEIGHT = 8  # in standard deviations of a member's logits
_SPREAD = 2.0  # the standard deviation of the log odds
_SAMPLES, _LANGUAGE_SAMPLE = 100, 200


def has_no_labels(config: Config) -> bool:
    """Tell whether there are descriptions and texts, but no document with a person's label."""
    data = config.data
    if not (config.labels.descriptions and data.path):
        return bool(data.unlabelled_path and not data.path and config.labels.descriptions)
    return lacks_labels(config, USES_OF_REMARKS)


def lacks_labels(config: Config, most_uses: float) -> bool:
    """Tell whether no document of `data.path` has a label.

    most_uses: A column that was only guessed to hold labels, and has no described one, holds
        something else if its values recur no more often than this on average.
    """
    data = config.data
    settings = ShardSettings.of(config.with_keys({"data.blank_labels": UNLABELLED}))
    try:
        with log.quiet():
            reader = open_readers(settings)["train"]
            found = (label for batch in reader.batches(pass_over) for label in chain(*batch.labels))
            columns = reader.layout.labels if reader.layout else []
            if data.label_column or any(names.fits(name, names.LABELS) for name in columns):
                return not any(found)
            uses = Counter(map(label_key, found))
            described = map(label_key, read_descriptions((), config.labels.descriptions))
            return uses.keys().isdisjoint(described) and uses.total() <= most_uses * (
                len(uses) or 1
            )
    except DataError as error:  # Any other fault is reported when the corpus is read.
        return isinstance(error.__context__, NoSuchColumn) and not data.label_column


def unlabelled_settings(config: Config) -> ShardSettings:
    """Return the keys of the corpus, with its files as unlabelled ones."""
    paths = [*as_list(config.data.path), *as_list(config.data.unlabelled_path)]
    if len(paths) > 1 and not _model_labelled(config):
        raise DataError(
            f"No document of {', '.join(as_list(config.data.path))} has a label yet. Check some, "
            "or for a first model name one file or folder with data.unlabelled_path alone."
        )
    for key in ("data.valid_path", "data.test_path", "train.start_from", "train.distill"):
        if config.flat()[key]:
            raise ConfigError(
                f"There are no labels yet, so leave {key} out. To score the first model on "
                "labelled documents, type: python -m textclf.evaluate data.path=FILE"
            )
    return ShardSettings.of(config.with_keys({"data.path": None, "data.unlabelled_path": paths[0]}))


def train_first_model(config: Config, settings: ShardSettings, run: Run) -> None:
    """Write a run that has a model and no scores."""
    places, relabelling = Workplaces(run), read_relabelling(config.labels)
    descriptions = read_descriptions((), config.labels.descriptions)
    labels = sorted({*relabelling(descriptions)} - relabelling.implied(relabelling(descriptions)))
    if not 1 < len(labels) <= MOST_LABELS:
        raise DataError(
            f"{config.labels.descriptions} describes {len(labels):,} labels, and a first model "
            f"takes from 2 to {MOST_LABELS:,}. Give it a row for each: the label, and its meaning."
        )
    policy = Policy.of(config.threshold, labels, relabelling)
    if policy.needs_labels(Policy()):
        raise ConfigError(
            "There are no labels yet, so nothing can be tuned for a goal, a precision or a recall. "
            "Leave that out, or give thresholds of your own, such as threshold.value=0.6."
        )
    reader = open_unlabelled(settings.sources()[UNLABELLED], config.data, None)
    with rejecting(config.data.rejects) as reject:
        texts = sample_unlabelled(reader, reject).texts
    if len(texts) < FEWEST_TEXTS:
        raise DataError(
            f"A first model needs {FEWEST_TEXTS} texts or more. Add some to {settings.file_name}."
        )
    answers = None
    if answered := _model_labelled(config):
        texts = answered.texts
        answers = label_matrix((relabelling(own or ()) for own in answered.model_labels), labels)[0]
    else:
        texts = texts.sample(_MOST_CHARACTERS)
        texts = texts[:: len(texts) * len(labels) // _MOST_CELLS + 1]

    kind = "texts that a language model has labelled" if answered else "texts"
    log.info(f"Making a first model from {len(labels):,} descriptions and {len(texts):,} {kind}.")
    model = guess_model(config, labels, label_texts(labels, descriptions), texts, answers)
    structure = LabelStructure.of(labels, relabelling, is_single=False)
    model = replace(model, rule=replace(model.rule, structure=structure))
    sample = ScoreSample.of(model.blend({n: own.logits(texts) for n, own in model.members.items()}))
    bundle = Bundle(model, Policy(), model.rule, None, relabelling, is_single_label=False)
    bundle = replace(bundle, sample=sample, learnt=np.empty(0, np.uint64)).with_policy(policy)
    keys = config.flat() | {"model.members": list(model.members), "model.baseline": False}
    used = ShardsUsed(fingerprint="", settings=settings.absolute(), layout=reader.layout)
    stored = RunSettings(config=nest(keys), shards=used, typed=sorted(config.typed))
    sources = [member.source for member in model.members.values() if member.source]
    metrics = RunMetrics({}, {}, None, stored.config["threshold"], [], pretrained=sources)
    run.write_settings(stored)
    publish(bundle, Assessment(metrics, texts[:_SAMPLES]), Plan.of(stored, policy), places)


def _model_labelled(config: Config) -> Documents | None:
    """Return the documents of `data.path` that a language model labelled, if they are enough."""
    files = find_files(config.data.path) if isinstance(config.data.path, str) else []
    if not (files and holds_suggestions(files[0])):
        return None
    with log.quiet():
        batches = open_labelled(files, config.data, None, None, None).batches(pass_over)
        found = Documents.concat([own[own.is_model_labelled] for own in batches])
    return found if len(found) >= FEWEST_TEXTS else None


def _guessers(config: Config, texts: Sequence[str]) -> dict[str, Trainer]:
    """Return the recipe's trainers. One that adapts gets the sentence encoder, if it can be had."""
    size = CorpusSize(1, 1, 1, is_english=is_english(texts[:_LANGUAGE_SAMPLE]))
    keys = config.flat() | {"model.baseline": True}
    if config.train.adapt and "model.members" not in config.typed:
        keys["model.members"] = ["sentences"]
        encoder = trainers(keys)["sentences"]
        keys |= {
            k: v for k, v in encoder.choose_keys(size, config.typed).items() if keys[k] is None
        }
        if obstacle := encoder.obstacle(size, config.typed):
            log.warn(f"Without a sentence encoder, a first model is much weaker. {obstacle}")
            keys["model.members"] = []
    return trainers(keys)


def guess_model(
    config: Config,
    labels: list[str],
    described: list[str],
    texts: Texts,
    answers: sparse.csr_array | None = None,
) -> Model:
    """Have each trainer guess, sum their logits, and set each label's level by the texts.

    answers: a language model's, as 0/1 [texts, labels], which outweigh the descriptions
    """
    members: dict[str, Member] = {}
    total = np.zeros((len(texts), len(labels)), np.float32)
    given = 0 if answers is None else _ANSWER_WEIGHT * answers.toarray().astype(np.float32)
    for name, trainer in _guessers(config, texts).items():
        so_far = total + given
        if guess := trainer.guess(described, texts, so_far - so_far.mean(axis=0)):
            members[name], near_best = guess
            total += guess.member.logits(texts).toarray()
    means = total.mean(axis=0)
    rule, weight = (
        GuessedRule.of(total - means, near_best),
        _SPREAD / (float((total - means).std()) or 1),
    )
    bias = -weight * (means + rule.threshold / (1 - rule.rivalry))
    weights = {name: (weight * np.eye(FEATURES)[0]).tolist() for name in members}
    blend = Blend(weights, bias, np.zeros(len(labels), np.float32), rivalry=rule.rivalry)
    return Model(labels, members, blend, DecisionRule(np.full(len(labels), 0.5)))
