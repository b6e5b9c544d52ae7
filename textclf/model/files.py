"""A model's stored form: model.json, its members' files, and the hashes that tie them together."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Self, get_args

import numpy as np
from pydantic import field_validator, model_validator

from textclf.config import ModelConfig
from textclf.corpus.relabelling import Relabelling
from textclf.errors import Damaged, StorageError
from textclf.members import MEMBERS, member_class
from textclf.members.base import Hardware, Member, StoredMember
from textclf.model.model import Model
from textclf.scoring.blend import Blend, ForRareLabels
from textclf.scoring.decision import DecisionRule
from textclf.scoring.policy import Policy
from textclf.scoring.ranking import Ranking
from textclf.scoring.sample import ScoreSample
from textclf.scoring.structure import LabelStructure
from textclf.system.records import Record, StoredFile, StoredRecord, describe_files, verify_files
from textclf.system.storage import read_arrays, sha256, write_arrays
from textclf.text.known_words import KnownWords

DESCRIPTION = "model.json"
_WHOLE_MODEL = "classifier"  # its name among the heads; each member alone has its own
_SAMPLE, _WORDS, _LEARNT = "profile-scores.npz", "profile-words.npz", "learnt.npz"
_VERSION_1_FILES = (DESCRIPTION, "tokenizer.json", "linear.npz", "weights.npz", "model.onnx")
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

    @classmethod
    def of(cls, model: Model) -> Self:
        goal_rule = model.goal_rule if model.policy.rules else None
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
        )

    def goal_rule(self, structure: LabelStructure) -> DecisionRule:
        thresholds = np.array(self.goal_thresholds or self.thresholds)
        return DecisionRule(thresholds, replace(structure, is_single=self.chooses_one))

    def rule(self, structure: LabelStructure, policy: Policy, labels: list[str]) -> DecisionRule:
        rule = policy.around(self.goal_rule(structure), labels)
        thresholds = np.array(self.thresholds)
        return replace(
            rule, thresholds=thresholds, review_above=self.review_above, claims=self.claims
        )

    def blend(self) -> Blend:
        bias, commonness = np.array([self.bias, self.commonness], np.float32)
        rare = ForRareLabels(**self.rare) if self.rare else None
        return Blend(self.weights, bias, commonness, rare, self.sums_to_one)


class _Description(StoredRecord):
    """The content of model.json. Version 1 lists no files."""

    format_version: int = 4
    model: ModelConfig
    labels: list[str]
    heads: dict[str, _Head]
    relabelling: Relabelling = Relabelling()
    is_single_label: bool = False
    policy: Policy = Policy()
    files: list[StoredFile] | None = None
    validation_files: list[StoredFile] = []  # noqa: RUF012

    @field_validator("model", mode="before")
    @classmethod
    def _forgives_any_kernel(cls, settings: Any) -> Any:
        """Prediction does not depend on the kernel that trained the model."""
        kernels = get_args(ModelConfig.model_fields["kernel"].annotation)
        if isinstance(settings, dict) and settings.get("kernel") not in kernels:
            return settings | {"kernel": "auto"}
        return settings

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if _WHOLE_MODEL not in self.heads:
            raise ValueError(f"it has no {_WHOLE_MODEL}")
        for head in self.heads.values():
            if {len(head.bias), len(head.commonness), len(head.thresholds)} != {len(self.labels)}:
                raise ValueError("its labels and thresholds differ in number")
        return self


def save_model(model: Model, folders: ModelFolders) -> None:
    """Write a model into empty folders."""
    for member in model.all_members.values():
        member.save(folders.model)
    describe_model(model, folders)


def describe_model(model: Model, folders: ModelFolders) -> None:
    """Write model.json and the validation files. The members' files must be there already."""
    heads = {_WHOLE_MODEL: model, **model.alone}
    for name, head in heads.items():
        if head.ranking:
            head.ranking.save(folders.validation / f"{name}.npz")
    if model.sample:
        model.sample.save(folders.validation / _SAMPLE)
    if model.words:
        model.words.save(folders.validation / _WORDS)
    if model.learnt is not None:
        write_arrays(folders.validation / _LEARNT, {"keys": model.learnt})
    _Description(
        model=model.settings,
        labels=model.labels,
        heads={name: _Head.of(head) for name, head in heads.items()},
        relabelling=model.relabelling,
        is_single_label=model.is_single_label,
        policy=model.policy,
        files=describe_files(folders.model),
        validation_files=describe_files(folders.validation),
    ).write(folders.model / DESCRIPTION)


def load_model(folders: ModelFolders, hardware: Hardware, with_dropped: bool = False) -> Model:
    """Read a model, and refuse it unless its files belong together.

    with_dropped: also read the members that its blend does not use
    """
    description = _Description.read(folders.model / DESCRIPTION)
    if description.files is None:
        identifying = [name for name in _VERSION_1_FILES if (folders.model / name).exists()]
    else:
        identifying = [DESCRIPTION]  # which has the hashes of the others
        verify_files(folders.model, description.files, _REMEDY)
    has_rankings = folders.validation.is_dir()
    if has_rankings:
        verify_files(folders.validation, description.validation_files, _REMEDY)
    labels, settings = description.labels, description.model
    stored = StoredMember(folders.model, labels, settings, hardware, folders.is_export)
    used = description.heads[_WHOLE_MODEL].weights.keys()
    heads = {n: h for n, h in description.heads.items() if with_dropped or h.weights.keys() <= used}
    names = {name for head in heads.values() for name in head.weights}
    with ThreadPoolExecutor() as threads:
        loading = {name: threads.submit(_load_member, name, stored) for name in names}
    members = {name: member.result() for name, member in loading.items()}
    structure = LabelStructure.of(labels, description.relabelling, description.is_single_label)
    models = {
        name: Model(
            settings,
            labels,
            {member: members[member] for member in head.weights},
            head.blend(),
            head.rule(structure, description.policy, labels),
            Ranking.load(folders.validation / f"{name}.npz") if has_rankings else None,
            relabelling=description.relabelling,
            is_single_label=description.is_single_label,
            policy=description.policy,
            goal_rule=head.goal_rule(structure),
        )
        for name, head in heads.items()
    }
    hashes = "".join(sha256(folders.model / name) for name in identifying)
    listed = {stored.file for stored in description.validation_files if has_rankings}
    sample, words = folders.validation / _SAMPLE, folders.validation / _WORDS
    return replace(
        models.pop(_WHOLE_MODEL),
        alone=models,
        file_hashes=hashes,
        sample=ScoreSample.load(sample, len(labels)) if _SAMPLE in listed else None,
        words=KnownWords.load(words) if _WORDS in listed else None,
        learnt=read_arrays(folders.validation / _LEARNT)["keys"] if _LEARNT in listed else None,
    )


def _load_member(name: str, stored: StoredMember) -> Member:
    if name not in MEMBERS:
        raise StorageError(
            f"{stored.folder / DESCRIPTION} has the member {name!r}, which this textclf does not "
            "know. Upgrade textclf to open it."
        )
    try:
        return member_class(name).load(stored)
    except (KeyError, ValueError) as error:  # Without hashes, a stranger shows only by its shape.
        raise Damaged(f"{stored.folder} does not fit together ({error}). {_REMEDY}") from error
