"""A bundle's stored form: model.json, its members' files, and the hashes that tie them together."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import ConfigDict, model_validator

from textclf import migrations
from textclf.corpus.relabelling import Relabelling
from textclf.errors import Damaged, StorageError
from textclf.members import MEMBERS, member_class, member_folder, new_member_folder
from textclf.members.base import Hardware, Member, StoredMember
from textclf.model.bundle import Bundle
from textclf.model.model import Model
from textclf.model.profile import TrainingProfile
from textclf.scoring.blend import Blend, ForRareLabels
from textclf.scoring.decision import DecisionRule, LabelStructure
from textclf.scoring.policy import Policy
from textclf.scoring.ranking import Ranking
from textclf.scoring.review import ScoreSample
from textclf.scoring.scores import KEPT_LABELS
from textclf.system.records import Record, StoredFile, StoredRecord, describe_files, verify_files
from textclf.system.storage import read_arrays, sha256, write_arrays
from textclf.text.known_words import KnownWords

DESCRIPTION = "model.json"
_WHOLE_MODEL = "classifier"  # its name among the heads; each member alone has its own
_SAMPLE, _WORDS, _LEARNT = "profile-scores.npz", "profile-words.npz", "learnt.npz"
_PROFILE = "profile-training.npz"
_REMEDY = (
    "A model's files must all come from one training. Copy the whole folder again, or run the "
    "command that made it again."
)


class ModelFolders(NamedTuple):
    """Where a model's files lie."""

    model: Path
    validation: Path  # the rankings and the profile, without which the model still predicts
    is_export: bool = False


class _Head(Record):
    """The blend and thresholds of the whole model, or of one member alone."""

    weights: dict[str, list[float]]
    bias: list[float]
    commonness: list[float]
    thresholds: list[float]
    rare: dict[str, Any] | None = None  # the fields of `ForRareLabels`
    chooses_one: bool = False
    goal_thresholds: list[float] | None = None  # where single labels' rules have changed some
    review_above: float | None = None
    sums_to_one: bool = False
    claims: tuple[int, ...] = ()
    kept_labels: int = KEPT_LABELS
    rivalry: float = 0.0

    @classmethod
    def of(cls, bundle: Bundle) -> Self:
        model, goal_rule = bundle.model, bundle.goal_rule if bundle.policy.rules else None
        return cls(
            weights=model.blend.weights,
            bias=model.blend.bias.tolist(),
            commonness=model.blend.commonness.tolist(),
            thresholds=model.rule.thresholds.tolist(),
            rare=model.blend.rare._asdict() if model.blend.rare else None,
            chooses_one=model.rule.structure.is_single,
            goal_thresholds=goal_rule.thresholds.tolist() if goal_rule else None,
            review_above=model.rule.review_above,
            sums_to_one=model.blend.sums_to_one,
            claims=model.rule.claims,
            rivalry=model.blend.rivalry,
            kept_labels=model.blend.kept_labels,
        )

    def goal_rule(self, structure: LabelStructure) -> DecisionRule:
        thresholds = np.array(self.goal_thresholds or self.thresholds)
        return DecisionRule(thresholds, replace(structure, is_single=self.chooses_one))

    def rule(self, structure: LabelStructure, policy: Policy, labels: list[str]) -> DecisionRule:
        rule = policy.complete_rule(self.goal_rule(structure), labels)
        thresholds = np.array(self.thresholds)
        return replace(
            rule, thresholds=thresholds, review_above=self.review_above, claims=self.claims
        )

    def blend(self) -> Blend:
        bias, commonness = np.array([self.bias, self.commonness], np.float32)
        rare = ForRareLabels(**self.rare) if self.rare else None
        return Blend(
            self.weights, bias, commonness, rare, self.sums_to_one, self.kept_labels, self.rivalry
        )


class _Description(StoredRecord):
    """The content of model.json."""

    model_config = ConfigDict(extra="forbid")
    upgrade = staticmethod(migrations.model)
    format_version: int = 5
    labels: list[str]
    heads: dict[str, _Head]
    relabelling: Relabelling = Relabelling()
    is_single_label: bool = False
    policy: Policy = Policy()
    is_tuned: bool = True  # False for a first model, which has no validation data
    files: list[StoredFile]
    validation_files: list[StoredFile] = []  # noqa: RUF012

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if _WHOLE_MODEL not in self.heads:
            raise ValueError(f"it has no {_WHOLE_MODEL}")
        for head in self.heads.values():
            if {len(head.bias), len(head.commonness), len(head.thresholds)} != {len(self.labels)}:
                raise ValueError("its labels and thresholds differ in number")
        return self


def save_bundle(bundle: Bundle, folders: ModelFolders) -> None:
    """Write a bundle into empty folders."""
    for name, member in bundle.members.items():
        member.save(new_member_folder(folders.model, name))
    describe_bundle(bundle, folders)


def describe_bundle(bundle: Bundle, folders: ModelFolders) -> None:
    """Write model.json and the validation files. The members' files must be there already."""
    heads = {_WHOLE_MODEL: bundle, **bundle.alone}
    for name, head in heads.items():
        if head.ranking:
            head.ranking.save(folders.validation / f"{name}.npz")
    if bundle.sample:
        bundle.sample.save(folders.validation / _SAMPLE)
    if bundle.model.words:
        bundle.model.words.save(folders.validation / _WORDS)
    if bundle.profile:
        bundle.profile.save(folders.validation / _PROFILE)
    if bundle.learnt is not None:
        write_arrays(folders.validation / _LEARNT, {"keys": bundle.learnt})
    _Description(
        labels=bundle.model.labels,
        heads={name: _Head.of(head) for name, head in heads.items()},
        relabelling=bundle.relabelling,
        is_single_label=bundle.is_single_label,
        policy=bundle.policy,
        is_tuned=bundle.ranking is not None,
        files=describe_files(folders.model, inner=bundle.members),
        validation_files=describe_files(folders.validation),
    ).write(folders.model / DESCRIPTION)


def load_bundle(folders: ModelFolders, hardware: Hardware, with_dropped: bool = False) -> Bundle:
    """Read a bundle, and refuse it unless its files belong together.

    with_dropped: also read the members that its blend does not use
    """
    stored = _Description.read(folders.model / DESCRIPTION)
    verify_files(folders.model, stored.files, _REMEDY)
    if has_validation := folders.validation.is_dir():
        verify_files(folders.validation, stored.validation_files, _REMEDY)
    labels, used = stored.labels, stored.heads[_WHOLE_MODEL].weights.keys()
    heads = {n: h for n, h in stored.heads.items() if with_dropped or h.weights.keys() <= used}
    names = {name for head in heads.values() for name in head.weights}
    place = StoredMember(folders.model, labels, hardware, folders.is_export)
    with ThreadPoolExecutor() as threads:
        members = {name: threads.submit(_load_member, name, place) for name in names}
    structure = LabelStructure.of(labels, stored.relabelling, stored.is_single_label)

    def bundle(name: str, head: _Head) -> Bundle:
        own = {member: members[member].result() for member in head.weights}
        model = Model(
            labels, own, head.blend(), head.rule(structure, stored.policy, labels), hardware.cores
        )
        is_ranked = has_validation and stored.is_tuned
        ranking = Ranking.load(folders.validation / f"{name}.npz") if is_ranked else None
        tuning = stored.policy, head.goal_rule(structure), ranking
        return Bundle(model, *tuning, stored.relabelling, stored.is_single_label)

    bundles = {name: bundle(name, head) for name, head in heads.items()}
    listed = {file.file for file in stored.validation_files if has_validation}
    sample, words = folders.validation / _SAMPLE, folders.validation / _WORDS
    whole, profile = bundles.pop(_WHOLE_MODEL), folders.validation / _PROFILE
    return replace(
        whole,
        model=replace(whole.model, words=KnownWords.load(words) if _WORDS in listed else None),
        alone=bundles,
        file_hashes=sha256(folders.model / DESCRIPTION) + "".join(f.sha256 for f in stored.files),
        sample=ScoreSample.load(sample, len(labels)) if _SAMPLE in listed else None,
        profile=TrainingProfile.load(profile) if _PROFILE in listed else None,
        learnt=read_arrays(folders.validation / _LEARNT)["keys"] if _LEARNT in listed else None,
    )


def _load_member(name: str, stored: StoredMember) -> Member:
    if name not in MEMBERS:
        raise StorageError(
            f"{stored.folder / DESCRIPTION} has the member {name!r}, which this textclf does not "
            "know. Upgrade textclf to open it."
        )
    try:
        return member_class(name).load(stored._replace(folder=member_folder(stored.folder, name)))
    except (KeyError, ValueError) as error:  # Without hashes, a stranger shows only by its shape.
        raise Damaged(f"{stored.folder} does not fit together ({error}). {_REMEDY}") from error
