"""The logits that a model was tuned on, kept where its members then learnt those documents."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from textclf.scoring.scores import Scores
from textclf.shards.folder import Shards
from textclf.system.records import StoredRecord

_DESCRIPTION = "held_out.json"


class _Description(StoredRecord):
    """The content of held_out.json."""

    format_version: int = 1
    parts: tuple[str, ...]  # of the shards, whose documents are the rows
    members: list[str]


@dataclass(frozen=True)
class StoredLogits:
    """A folder with one matrix for each member."""

    folder: Path

    @property
    def exists(self) -> bool:
        """Whether the logits have been written."""
        return (self.folder / _DESCRIPTION).is_file()

    @property
    def parts(self) -> tuple[str, ...]:
        """The validation part, and with folds the training part too."""
        return _Description.read(self.folder / _DESCRIPTION).parts

    def write(self, parts: tuple[str, ...], logits: Mapping[str, Scores]) -> None:
        """Store logits for the documents of these parts, in the corpus's order."""
        for name, scores in logits.items():
            scores.save(self.folder / f"{name}.npy")
        _Description(parts=parts, members=list(logits)).write(self.folder / _DESCRIPTION)

    def logits(self, shards: Shards, parts: tuple[str, ...]) -> dict[str, Scores]:
        """Read the logits for all of the stored parts, or for the validation part alone."""
        stored = _Description.read(self.folder / _DESCRIPTION)
        is_wanted = shards.for_folds().is_valid(*stored.parts) | (parts == stored.parts)
        logits = {}
        for name in stored.members:
            with Scores.load(self.folder / f"{name}.npy") as scores:
                logits[name] = scores.where(is_wanted)
        return logits
