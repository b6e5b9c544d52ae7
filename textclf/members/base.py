"""What a member is, what trains one, and what each of the two is handed."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from textclf.config import Config, ExportConfig, Keys, ModelConfig
from textclf.members.checkpoints import Checkpoints
from textclf.members.history import EpochResult, History
from textclf.scoring.learning_curve import SizePoint
from textclf.scoring.policy import Policy
from textclf.scoring.scores import Scores
from textclf.system.cluster import Launcher, Workers
from textclf.system.machine import usable_cores
from textclf.system.stopwatch import Stopwatch

if TYPE_CHECKING:  # Predicting needs nothing of the shards, and should not wait for their import.
    from textclf.shards.folder import Shards


class Hardware(NamedTuple):
    """What the user allows a member to run on: the keys `device` and `threads`."""

    device: str = "auto"
    threads: int | None = None

    @classmethod
    def of(cls, config: Config) -> Self:
        """Take the two keys out of a config."""
        return cls(config.device, config.threads)

    @property
    def cores(self) -> int:
        """How many cores to keep busy."""
        return self.threads or usable_cores()


@dataclass(frozen=True)
class StoredMember:
    """Where a member's files are, and what it needs to know to read them."""

    folder: Path  # shared by all of a model's members
    labels: list[str]
    settings: ModelConfig
    hardware: Hardware
    is_export: bool = False  # `Member.export` wrote the files, and not `Member.save`


class Exported(NamedTuple):
    """What `Member.export` wrote."""

    file: str  # the name of the main one
    extra_copies: dict[str, "Member"]  # other formats, read back, which are checked too


class Member(ABC):
    """One way from texts to a logit for each label. Its files are JSON, arrays or ONNX graphs."""

    title: ClassVar[str]  # in messages and the report, as in "Training the linear baseline."
    # As a model's only member, its logits are just scaled and shifted, which keeps their order.
    only_rescaled: ClassVar[bool] = False
    # It is poor at a label with few examples, so the blend leaves those to the other members.
    is_data_hungry: ClassVar[bool] = False

    @abstractmethod
    def logits(self, texts: Sequence[str]) -> np.ndarray:
        """Return float32[texts, labels]: roughly the log odds, which the blend calibrates.

        A row depends on its own text alone. Several threads may call this at once.
        """

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write files directly into a folder, under names that no other member uses."""

    @classmethod
    @abstractmethod
    def load(cls, stored: StoredMember) -> Self:
        """Read all that `save` or `export` wrote. The folder may be gone afterwards."""

    @abstractmethod
    def export(self, folder: Path, options: ExportConfig) -> Exported:
        """Write files from which `load` needs no training framework. Often `save` does that."""

    @property
    def max_tokens(self) -> int | None:
        """How many tokens of a text it reads, if there is a limit."""
        return None

    def count_cut(self, texts: Sequence[str]) -> int:
        """Count the texts that have more than `max_tokens`."""
        return 0

    def prepare(self) -> None:  # noqa: B027
        """Do any slow set-up that the first call of `logits` would otherwise do."""

    @property
    def runtime(self) -> str | None:
        """What computes the logits, if that is more than NumPy, for the server's /health."""
        return None

    @property
    def can_use_gpu(self) -> bool:
        """Whether a GPU would compute the logits, if there were one."""
        return False

    @property
    def source(self) -> str | None:
        """The pretrained model that it was made from, as `name@revision` or a folder."""
        return None


class WarmStart(NamedTuple):
    """The same member of the run that `train.start_from` names."""

    member: Member
    labels: list[str]


@dataclass(frozen=True)
class TrainingJob:
    """All that a trainer is given. It learns `shards.labels` and never reads the test part."""

    config: Config
    shards: "Shards"
    run_name: str  # for messages
    checkpoints: Checkpoints
    tensorboard: Path  # the folder for event files
    stopwatch: Stopwatch = field(default_factory=Stopwatch)
    workers: Workers | None = None
    warm_start: WarmStart | None = None
    after_epoch: Callable[[EpochResult], None] | None = None  # may raise, to end a poor trial
    # Shared by all folds and trials: work that does not depend on the labels, by member.
    memo: dict[str, Any] = field(default_factory=dict)
    policy: Policy = field(default_factory=Policy)  # of the model that the members will make up
    spreads_epochs: bool = False  # over the Ray cluster's machines, where a trainer can share work

    def portable(self, keys: Keys) -> "TrainingJob":
        """Return the job for another process, with `keys` for the hardware that it has."""
        config = self.config.overruled(keys)
        return replace(self, config=config, stopwatch=Stopwatch(), after_epoch=None, memo={})


class TrainedMember(NamedTuple):
    """What a trainer returns."""

    member: Member
    validation_logits: Scores | None = None  # if it has them at hand
    history: History | None = None  # of an `EpochTrainer`
    # What it found to be best, which further folds and a refit then keep.
    settled: Keys = {}  # noqa: RUF012


class CorpusSize(NamedTuple):
    """What recipes that adapt choose their settings from. Counts are of the training part."""

    documents: int
    tokens: int
    labels: int
    has_vectors: bool  # pretrained ones
    is_english: bool = True


class Between(NamedTuple):
    """The values of a key that `search` tries: those between two numbers."""

    low: float
    high: float
    is_logarithmic: bool = False


class MemberTrainer(ABC):
    """Makes a member in one go. The run keeps the result, so a stop does not repeat the work."""

    # The file among the checkpoints that marks the work as done; by default a hidden one.
    marker_file: ClassVar[str | None] = None

    @abstractmethod
    def train(self, job: TrainingJob) -> TrainedMember:
        """Learn from the training part. Import heavy libraries here, and not at the top."""

    def check(self, config: Config) -> None:  # noqa: B027
        """Refuse what cannot work, such as a missing package, before the wait for shards."""

    def get_ready(self, config: Config) -> None:  # noqa: B027
        """Start slow preparations that can go on in the background while the corpus is sharded."""

    def choose_keys(self, config: Config, size: CorpusSize) -> Keys:
        """Return values that suit the corpus, for `train.adapt`. Given keys overrule them."""
        return {}

    def obstacle(self, config: Config, size: CorpusSize) -> str | None:
        """Say why a recipe should do without this member, and what to type for it."""
        return None

    def search_space(self, config: Config) -> Mapping[str, Between | Sequence[Any]]:
        """Return the keys that `search` may vary, which must change this member alone."""
        return {}

    def learning_curve(self, job: TrainingJob, trained: TrainedMember) -> list[SizePoint]:
        """Return the member's score at rising training sizes, if it is quick enough to refit."""
        return []


class EpochTrainer(MemberTrainer):
    """Trains in epochs with `job.checkpoints`, so it can resume, extend, continue and share work.

    It returns a history, and runs after the other trainers, which then have the memory.
    """

    # The keys that decide the shapes of its weights, which a continued run must keep.
    shape_keys: ClassVar[tuple[str, ...]]
    shares_work: ClassVar[bool] = True  # False if `connect` refuses

    def import_framework(self) -> Mapping[str, str]:
        """Import the framework before another library does. Return the variables that it needs."""
        return {}

    @abstractmethod
    def connect(self, config: Config, launcher: Launcher) -> AbstractContextManager[Workers]:
        """Wait for the job's other workers. Inside the block, losing one raises `WorkerLost`."""

    @abstractmethod
    def assist(self, config: Config, shards: "Shards", workers: Workers) -> None:
        """Do a worker's share of the training while the chief is in `train`, and write nothing."""
