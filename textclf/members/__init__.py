"""The members that a model can blend. docs/members.md tells how to add one."""

from importlib import import_module

from textclf.errors import ConfigError
from textclf.members.base import Member, MemberTrainer

# A member's name in `model.members`, metrics.json and model.json, and its package.
MEMBERS = {
    "network": "textclf.members.lstm",
    "baseline": "textclf.members.linear",
    "sentences": "textclf.members.encoder.frozen",
    "encoder": "textclf.members.encoder.tuned",
}


def member_class(name: str) -> type[Member]:
    """Return the class of a registered member, which its package exports as MEMBER."""
    return import_module(MEMBERS[name]).MEMBER


def member_trainer(name: str) -> MemberTrainer:
    """Return the trainer of a member that the user asked for, from its package's TRAINER."""
    if name not in MEMBERS:
        raise ConfigError(
            f"model.members: there is no member {name!r}. Choose from: {', '.join(MEMBERS)}."
        )
    return import_module(MEMBERS[name]).TRAINER()
