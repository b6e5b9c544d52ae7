"""From trained members to a model: fit the blend and the thresholds on the validation part."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

from scipy import sparse

from textclf.config import Config
from textclf.evaluation.evaluating import member_logits
from textclf.evaluation.scoreboard import Part, Scoreboard
from textclf.members.base import Member, TrainedMember
from textclf.model.decision import DecisionRule
from textclf.model.model import Model
from textclf.scoring.blend import FEW_DOCUMENTS, Blend, blended
from textclf.scoring.outcome import Outcome
from textclf.scoring.ranking import Ranking
from textclf.scoring.scores import Scores
from textclf.scoring.thresholds import tune_thresholds
from textclf.shards.folder import Shards
from textclf.system import console


def calibrate(
    trained: Mapping[str, TrainedMember], shards: Shards, config: Config
) -> tuple[Model, Part]:
    """Return the model, and its validation scores beside those of each member alone."""
    truth = shards.truth("valid").matrix
    documents, labels = truth.shape
    if documents < FEW_DOCUMENTS:
        console.warn(
            f"With only {documents} validation documents, one threshold is fitted and nothing "
            "else, and the scores are rough. Add documents, or raise split.valid."
        )
    members = {name: result.member for name, result in trained.items()}
    with ExitStack() as stack:
        logits = {}
        for name, result in trained.items():
            scores = result.validation_logits or member_logits(
                result.member, shards.documents("valid"), documents, labels
            )
            logits[name] = stack.enter_context(scores)
        calibrator = _Calibrator(members, logits, truth, shards, config)
        with calibrator.fitted(list(members)) as (model, outcome):
            board = Scoreboard(outcome)
        alone = {}
        if len(members) > 1:
            for name in members:
                with calibrator.fitted([name]) as (single, outcome):
                    board.add_rival(name, outcome)
                alone[name] = single
    return replace(model, alone=alone), board.part(shards.documents("valid"))


@dataclass(frozen=True)
class _Calibrator:
    """All members with their validation logits, from which models are made."""

    members: Mapping[str, Member]
    logits: Mapping[str, Scores]
    truth: sparse.csr_array
    shards: Shards
    config: Config

    @contextmanager
    def fitted(self, names: list[str]) -> Iterator[tuple[Model, Outcome]]:
        """Yield a model of the named members, and what it does on the validation part."""
        only_rescale = len(self.members) == 1 and self.members[names[0]].only_rescaled
        support = None if only_rescale else self.shards.label_counts("train")
        blend = Blend.fit({name: self.logits[name] for name in names}, self.truth, support)
        members = {name: self.members[name] for name in names}
        with blended(blend, self.logits) as scores:
            ranking = Ranking.of(scores, self.truth)
            rule = DecisionRule(tune_thresholds(ranking, self.config.threshold))
            model = Model(self.config.model, self.shards.labels, members, blend, rule, ranking)
            yield model, Outcome(scores, self.truth, ranking, rule.thresholds)
