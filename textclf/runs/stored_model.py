"""What the commands that use a model ask of its folder, be that a run or an export."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from textclf.corpus.layout import Layout
from textclf.datasets.dataset import Dataset
from textclf.datasets.shards import Shards
from textclf.errors import StorageError, Unreachable
from textclf.members.base import Hardware
from textclf.model.bundle import Bundle
from textclf.model.files import ModelFolders
from textclf.runs.metrics import RunMetrics
from textclf.runs.settings import RunSettings
from textclf.scoring.scores import Scores
from textclf.text.texts import Texts


class TrainingRecord(NamedTuple):
    """How a run was started, and what came of it."""

    settings: RunSettings
    metrics: RunMetrics


@dataclass(frozen=True)
class StoredModel(ABC):
    """A folder with a model. The defaults are those of one that knows nothing of its corpus."""

    folder: Path

    @property
    @abstractmethod
    def is_finished(self) -> bool:
        """Whether a model can be loaded."""

    @property
    @abstractmethod
    def model_folders(self) -> ModelFolders:
        """Where the model's files lie."""

    @abstractmethod
    def load_bundle(self, hardware: Hardware, with_dropped: bool = False) -> Bundle:
        """Read the model, with all that is stored beside it."""

    @abstractmethod
    def layout(self) -> Layout | None:
        """Return how the corpus was read, if it came from files."""

    @abstractmethod
    def own_files(self) -> Iterator[Path]:
        """Yield the files that the model and its results consist of."""

    def training_record(self) -> TrainingRecord | None:
        """Return the settings and the scores of its training."""
        return None

    def corpus_files(self, compared_with: Path | None) -> Iterator[Path]:
        """Yield the files that it was trained and tested on, if they are still there.

        compared_with: Only if that is a URL is a corpus in a bucket looked for.
        """
        return iter(())

    def samples(self) -> Texts:
        """Return some validation texts."""
        return Texts.of([])

    def shards(self) -> Shards | None:
        """Return the shards that it was trained on, if they are still there."""
        return None

    def whole_shards(self) -> Shards | None:
        """Return those shards, unless they are gone or damaged."""
        with suppress(StorageError):
            if shards := self.shards():
                shards.verify()
                return shards
        return None

    @property
    def learnt_parts(self) -> tuple[str, ...]:
        """The parts of those shards that the model has learnt from."""
        return ("train",)

    def learnt_documents(self) -> Dataset | None:
        """Return the documents of those parts, if they can be read."""
        with suppress(Unreachable):
            if shards := self.whole_shards():
                return Dataset.of(shards).part(*self.learnt_parts)
        return None

    def held_out(self, dataset: Dataset) -> tuple[Dataset, dict[str, Scores]] | None:
        """Return the documents that the model was tuned on and then learnt, and its logits then.

        dataset: all of its shards
        """
        return None

    def hides_learnt_validation(self, shards: Shards) -> bool:
        """Tell whether it has learnt the validation part of some shards, and lists none of it."""
        return False
