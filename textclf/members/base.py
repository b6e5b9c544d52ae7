"""What a member is, and what trains one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self, TypeVar

import numpy as np
from scipy import sparse

from textclf.config import KEYS, ExportConfig, Keys
from textclf.corpus.feature_columns import FeatureColumns
from textclf.members.checkpoints import Checkpoints, EpochResult, History
from textclf.scoring.scores import BLOCK_CELLS, Scores
from textclf.system import log
from textclf.system.cluster import Workers
from textclf.system.machine import usable_cores
from textclf.system.pool import in_parallel
from textclf.system.stopwatch import Stopwatch
from textclf.text.texts import PIECE_BYTES, PIECE_ROWS, Texts, rebatch

if TYPE_CHECKING:  # Predicting needs nothing of the shards, and should not wait for their import.
    from textclf.datasets.dataset import Dataset
    from textclf.system.ray.cluster import Cluster

T = TypeVar("T")
_FEWEST_ROWS = 256  # Where labels are that many, few of them get a score.
_LEAST_BYTES = 10_000  # that are worth a thread


def key(name: str) -> Any:
    """Declare a field of some `Settings` that takes its value and its default from a user's key."""
    default = KEYS[name].default
    return field(
        default=tuple(default) if isinstance(default, list) else default, metadata={"key": name}
    )


@dataclass(frozen=True)
class Settings:
    """The few keys that some code needs, as fields that `key` declares."""

    def keys(self) -> dict[str, Any]:
        """Return the fields under the names that users type."""
        return {each.metadata["key"]: getattr(self, each.name) for each in fields(self)}

    def with_keys(self, keys: Keys) -> Self:
        """Take the values of its own keys out of any."""
        names = {each.metadata["key"]: each.name for each in fields(self)}
        return replace(self, **{names[key]: keys[key] for key in names.keys() & keys.keys()})


@dataclass(frozen=True)
class Hardware(Settings):
    """What the user allows a member to run on."""

    device: str = key("device")
    threads: int | None = key("threads")

    @property
    def cores(self) -> int:
        """How many cores to keep busy."""
        return self.threads or usable_cores()


class StoredMember(NamedTuple):
    """Where a member's files are, and what it needs to know to read them."""

    folder: Path
    labels: list[str]
    hardware: Hardware
    is_export: bool = False  # `Member.export` wrote the files, and not `Member.save`


class Member(ABC):
    """One way from texts to labels' logits. Its files are JSON, arrays or ONNX graphs."""

    title: ClassVar[str]  # in messages and the report, as in "Training the linear baseline."
    main_file: ClassVar[str] = "model.json"  # that names it in the check of an export
    # It is poor at a label with few examples, so the blend leaves those to the other members.
    is_data_hungry: ClassVar[bool] = False
    # False for those whose files docs/formats.md shows directly in the model's folder.
    has_own_folder: ClassVar[bool] = True

    @abstractmethod
    def logits(self, texts: Texts) -> Scores:
        """Return roughly the log odds of all labels or of the best, which the blend calibrates.

        A text's logits depend on that text alone. Several threads may call this at once, so each
        call should keep to one core.
        """

    def logits_of(self, dataset: "Dataset", cores: int) -> Scores:
        """Return the logits of a dataset's documents, as far as they are worth holding."""
        rows, blocks = min(most_rows(len(dataset.labels)), len(dataset) // cores + 1), []
        with log.progress(f"Scoring with the {self.title}", len(dataset)) as advance:
            for logits in in_parallel(self.logits, dataset.pieces(most_rows=rows), cores):
                blocks.append(logits.compact(dataset.kept_labels))
                advance(len(logits))
        return Scores.concatenate(blocks)

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write files directly into a folder."""

    @classmethod
    @abstractmethod
    def load(cls, stored: StoredMember) -> "Member":
        """Read all that `save` or `export` wrote. The folder may be gone afterwards."""

    def export(self, folder: Path, options: ExportConfig) -> Mapping[str, "Member"]:
        """Write files from which `load` needs no training framework. Often `save` does that.

        Returns any further formats that it wrote, read back, so that they are checked too.
        """
        self.save(folder)
        return {}

    @property
    def max_tokens(self) -> int | None:
        """How many tokens of a text it reads, if there is a limit."""
        return None

    def count_cut(self, texts: Texts) -> int:
        """Count the texts that have more than `max_tokens`."""
        return 0

    def prepare(self) -> None:  # noqa: B027
        """Do any slow set-up that the first call of `logits` would otherwise do."""

    @property
    def table(self) -> FeatureColumns | None:
        """The feature columns whose cells each text must carry, if it reads any."""
        return None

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

    @property
    def shape(self) -> Keys:
        """The keys that a run must keep to start from its weights. Without any, none can."""
        return {}


def most_rows(labels: int) -> int:
    """Return how many documents to score at once, so that their scores take little memory."""
    return min(PIECE_ROWS, max(BLOCK_CELLS // labels, _FEWEST_ROWS))


def in_pieces(score: Callable[[Texts], T], texts: Texts, cores: int) -> Iterator[T]:
    """Score texts on several threads, in pieces whose words stay in the cache."""
    size = max(min(len(texts.data) // cores + 1, PIECE_BYTES), _LEAST_BYTES)
    return in_parallel(score, [*rebatch([texts], size)] or [texts], cores)


class WarmStart(NamedTuple):
    """The same member of the run that `train.start_from` names."""

    member: Member
    labels: list[str]


class Lessons(NamedTuple):
    """Texts that a teacher has labelled."""

    pieces: Sequence[Texts]  # that every fold shares, so that each is cut and counted once
    is_used: np.ndarray  # bool[texts]. A fold leaves out those that it is scored on.
    targets: sparse.csr_array  # float32[used texts, labels], from 0 to 1

    def by_piece(self) -> Iterator[tuple[Texts, np.ndarray]]:
        """Yield each piece with its stretch of `is_used`."""
        ends = np.cumsum([len(piece) for piece in self.pieces], dtype=int)
        return zip(self.pieces, np.split(self.is_used, ends), strict=False)

    def used_texts(self) -> Iterator[Texts]:
        """Yield the texts that are used, some at a time."""
        return (piece[is_used] for piece, is_used in self.by_piece())


@dataclass(frozen=True)
class Monitor:
    """Where a fit that goes in epochs reports how it is getting on."""

    title: str  # of the run, for messages
    tensorboard: Path  # the folder for event files
    hyperparameters: Keys = field(default_factory=dict)  # for TensorBoard
    stopwatch: Stopwatch = field(default_factory=Stopwatch)
    after_epoch: Callable[[EpochResult], None] | None = None  # may raise, to end a poor trial


@dataclass(frozen=True)
class Workplace:
    """Where a fit keeps its work and reports, and what it may start from and run on."""

    checkpoints: Checkpoints
    monitor: Monitor
    warm_start: WarmStart | None = None  # earlier weights to start from
    workers: Workers | None = None  # that are running already, and share the epochs
    cluster: "Cluster | None" = None  # on which such workers may be started


class Fitted(NamedTuple):
    """A member, and what came of training it."""

    member: Member
    logits: Scores  # for the validation documents
    # What it found to be best, which further folds and a refit then keep.
    settled: Keys = {}  # noqa: RUF012
    history: History | None = None  # of its epochs
    seconds: float = 0.0  # that it took, which `fit` need not fill in


class Guess(NamedTuple):
    """A member that was made without labels."""

    member: Member
    # `count_near_best` of the evidence so far. Its own logits may no longer show that.
    near_best: float


class CorpusSize(NamedTuple):
    """What recipes that adapt choose their settings from. Counts are of the training part."""

    documents: int
    tokens: int
    labels: int
    has_vectors: bool = False  # pretrained ones
    is_english: bool = True
    is_continued: bool = False  # from an earlier run's weights
    unlabelled: int = 0  # texts
    is_demo: bool = False  # The user named no corpus, and is to see the whole way to the LSTM.
    model_labelled: int = 0  # of the unlabelled texts, those that a language model has labelled


class Between(NamedTuple):
    """The values of a key that `search` tries: those between two numbers."""

    low: float
    high: float
    is_logarithmic: bool = False


SearchSpace = Mapping[str, Between | Sequence[Any]]  # by key


@dataclass(frozen=True)
class Trainer(Hardware, ABC):
    """A member's settings, and the way to fit it. `typed` is always the keys that the user gave."""

    is_quick: ClassVar[bool] = False  # enough to be fitted on a few samples, for a learning curve
    reads_tokens: ClassVar[bool] = False  # the shards' own, and not only their texts
    reads_columns: ClassVar[bool] = False  # those of `data.feature_columns`
    reads_unlabelled: ClassVar[bool] = False  # texts, without which it would not be there
    has_epochs: ClassVar[bool] = False  # and so keeps checkpoints of its own, and may use a GPU
    # The file among the checkpoints that marks its work as done; by default a hidden one.
    marker_file: ClassVar[str | None] = None

    seed: int = key("seed")

    @property
    def hardware(self) -> Hardware:
        """What it runs on."""
        return Hardware(self.device, self.threads)

    @abstractmethod
    def fit(self, train: "Dataset", valid: "Dataset", place: Workplace) -> Fitted:
        """Learn from `train`, and score `valid`. Import heavy libraries here, not at the top."""

    def refit(self, first: Member, train: "Dataset", valid: "Dataset", place: Workplace) -> Member:
        """Fit again on `train`, which now includes `valid`. `first` was fitted without that."""
        return self.fit(train, valid[:1] if self.is_quick else valid, place).member

    def guess(self, described: Sequence[str], texts: Texts, so_far: np.ndarray) -> Guess | None:
        """Make a member from each label's description and some unlabelled texts, if it can.

        Its logits should vary by about 1 for each label. Their level does not matter.
        so_far: float[texts, labels], the sum of the earlier members' logits, less their means
        """
        return None

    def is_volunteer(self, size: CorpusSize, typed: Keys) -> bool:
        """Tell whether to join the recipe's members, since the corpus has what it needs."""
        return False

    def check(self, typed: Keys) -> None:
        """Refuse what cannot work, such as a missing package, before the wait for shards."""

    def get_ready(self) -> None:
        """Start slow preparations that can go on in the background while other members train."""

    def choose_schedule(self, size: CorpusSize, typed: Keys) -> Keys:
        """Return how long to train on the corpus, in any recipe. Given keys overrule that."""
        return {}

    def choose_keys(self, size: CorpusSize, typed: Keys) -> Keys:
        """Return values that suit the corpus, for `train.adapt`. They overrule the schedule."""
        return {}

    def obstacle(self, size: CorpusSize, typed: Keys) -> str | None:
        """Say why a recipe should do without this member, and what to type for it."""
        return None

    def search_space(self) -> SearchSpace:
        """Return the keys that `search` may vary, which must change this member alone."""
        return {}


@dataclass(frozen=True)
class StudentTrainer(Trainer, ABC):
    """A trainer whose member can also learn from the labels that other members give."""

    @abstractmethod
    def fit_taught(self, train: "Dataset", valid: "Dataset", lessons: Lessons) -> Fitted:
        """Learn from `train` and from the lessons, and score `valid`."""
