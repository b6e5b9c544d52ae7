"""From trained members to a model: fit the blend and the thresholds on the validation part."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from textclf.config import Config
from textclf.evaluation.evaluating import member_logits
from textclf.evaluation.scoreboard import Part, Scoreboard
from textclf.members.base import TrainedMember
from textclf.model.decision import DecisionRule
from textclf.model.model import Model
from textclf.scoring.blend import FEW_DOCUMENTS, Blend, blended
from textclf.scoring.outcome import Outcome
from textclf.scoring.ranking import Ranking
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
    first, *others = trained.values()
    support = None if first.member.only_rescaled and not others else shards.label_counts("train")

    @contextmanager
    def fitted(names: list[str]) -> Iterator[tuple[Model, Outcome]]:
        blend = Blend.fit({name: logits[name] for name in names}, truth, support)
        members = {name: trained[name].member for name in names}
        with blended(blend, logits) as scores:
            ranking = Ranking.of(scores, truth)
            rule = DecisionRule(tune_thresholds(ranking, config.threshold))
            model = Model(config.model, shards.labels, members, blend, rule, ranking)
            yield model, Outcome(scores, truth, ranking, rule.thresholds)

    with ExitStack() as stack:
        logits = {}
        for name, (member, known, _) in trained.items():
            scores = known or member_logits(member, shards.documents("valid"), documents, labels)
            logits[name] = stack.enter_context(scores)
        with fitted(list(trained)) as (model, outcome):
            board = Scoreboard(outcome)
        alone = {}
        for name in trained if others else ():
            with fitted([name]) as (alone[name], outcome):
                board.add_rival(name, outcome)
    return replace(model, alone=alone), board.part(shards.documents("valid"))
