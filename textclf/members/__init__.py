"""The members that a model can blend. docs/members.md tells how to add one."""

from importlib import import_module
from pathlib import Path

from textclf.config import Keys
from textclf.errors import ConfigError
from textclf.members.base import Member, Trainer

# A member's name in `model.members`, metrics.json and model.json, and its package.
MEMBERS = {
    "network": "textclf.members.lstm",
    "baseline": "textclf.members.linear",
    "bag": "textclf.members.bag",
    "sentences": "textclf.members.encoder.frozen",
    "topics": "textclf.members.topics",
    "imitator": "textclf.members.linear.imitator",
    "encoder": "textclf.members.encoder.tuned",
}


def member_class(name: str) -> type[Member]:
    """Return the class of a registered member, which its package exports as MEMBER."""
    return import_module(MEMBERS[name]).MEMBER


def member_folder(parent: Path, name: str) -> Path:
    """Return where a member's files lie within a model's folder."""
    return parent / name if member_class(name).has_own_folder else parent


def new_member_folder(parent: Path, name: str) -> Path:
    """Make that folder, and return it."""
    (folder := member_folder(parent, name)).mkdir(parents=True, exist_ok=True)
    return folder


def trainers(keys: Keys) -> dict[str, Trainer]:
    """Set up the trainers that a run's keys ask for, from each package's TRAINER."""
    names = [
        *keys["model.members"],
        *["baseline"] * (keys["model.baseline"] or keys["train.distill"]),
    ]
    if unknown := [name for name in names if name not in MEMBERS]:
        raise ConfigError(
            f"model.members: there is no member {unknown[0]!r}. Choose from: {', '.join(MEMBERS)}."
        )
    return {name: import_module(MEMBERS[name]).TRAINER().with_keys(keys) for name in names}
