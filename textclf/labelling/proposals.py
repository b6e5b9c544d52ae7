"""The models that propose labels: a first one from the descriptions, and one that has learnt."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from textclf.config import Config, nest
from textclf.corpus.documents import Documents
from textclf.corpus.layout import Layout
from textclf.datasets.building import shard_documents
from textclf.datasets.dataset import Dataset
from textclf.members import trainers
from textclf.members.base import CorpusSize
from textclf.model.model import Model
from textclf.runs.run import Run
from textclf.runs.settings import RunSettings, ShardsUsed
from textclf.scoring.policy import Policy
from textclf.scoring.scores import Scores
from textclf.system.scratch import scratch_folder
from textclf.text.texts import Texts
from textclf.training.ensemble import Ensemble, fit_ensemble
from textclf.training.plan import Plan, choose_run_keys
from textclf.training.starting import with_described
from textclf.training.workplaces import Workplaces

ENCODER = "sentences"
FEWEST_FOR_FOLDS, _MOST_FOR_FOLDS, _FOLDS = 20, 2000, 5  # typical documents
_EVEN_DOCUMENTS = 20  # with which the trained model counts as much as the first


@dataclass(frozen=True)
class Proposer:
    """Has one model or both, and weighs them by how many documents the trained one has learnt."""

    first: Model | None
    trained: Model | None = None
    documents: int = 0

    @property
    def labels(self) -> list[str]:
        """In the order of its scores."""
        return self._main.labels

    @property
    def has_encoder(self) -> bool:
        """Whether a pretrained encoder is among the members."""
        return ENCODER in self._main.members

    @property
    def _main(self) -> Model:
        model = self.trained or self.first
        assert model
        return model

    def scores(self, texts: Texts) -> Scores:
        """Return scores from 0 to 1. The texts keep what the members work out, for next time."""
        log_odds = _log_odds(self._main, texts)
        if not (self.first and self.trained):
            return log_odds.sigmoid()
        places = {name: place for place, name in enumerate(self.first.labels)}
        theirs = np.array([places.get(name, -1) for name in self.labels])[log_odds.all_labels]
        guessed = np.take_along_axis(_log_odds(self.first, texts).values, theirs, axis=1)
        share = (theirs >= 0) * _EVEN_DOCUMENTS / (_EVEN_DOCUMENTS + self.documents)
        return log_odds.with_values(share * guessed + (1 - share) * log_odds.values).sigmoid()


def _log_odds(model: Model, texts: Texts) -> Scores:
    return model.blend.log_odds({name: own.logits(texts) for name, own in model.members.items()})


def recipe_has_encoder(config: Config) -> bool:
    """Tell whether the user asked for the encoder, and it can be had."""
    trainer = trainers(config.flat()).get(ENCODER)
    return bool(trainer and not trainer.obstacle(CorpusSize(1, 1, 1), config.typed))


@contextmanager
def fitting(
    documents: Documents, layout: Layout | None, config: Config, has_encoder: bool
) -> Iterator[Ensemble]:
    """Fit the quick members as `train` would, in a folder that lasts as long as the block."""
    typical = int((documents.is_labelled & ~documents.is_suggested).sum())
    keys = {
        "model.members": [ENCODER] * has_encoder + ["baseline"],
        "split.folds": _FOLDS if FEWEST_FOR_FOLDS <= typical < _MOST_FOR_FOLDS else 1,
        "train.adapt": True,
        "train.refit": True,
        "tokenizer.pretrained": None,
    }
    with scratch_folder() as folder:
        config = config.with_keys(keys | {"shard.dir": str(folder / "shards")})
        dataset = Dataset.of(with_described(shard_documents(documents, layout, config), config))
        chosen = nest(choose_run_keys(config, dataset, {}, may_fold=False))
        settings = RunSettings(config=chosen, shards=ShardsUsed.of(dataset.shards, False))
        ensemble = fit_ensemble(
            Plan.of(settings, Policy()), dataset, Workplaces(Run(folder / "run"))
        )
        # So few documents would drop a member by chance, and the next ones bring it back.
        yield replace(ensemble, kept=list(ensemble.fitted))
