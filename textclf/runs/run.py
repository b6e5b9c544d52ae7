"""A run folder: its settings, its state, its lock and its results."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

import numpy as np

from textclf.config import as_list
from textclf.corpus.documents import Documents
from textclf.corpus.files import find_files
from textclf.corpus.layout import Layout
from textclf.datasets.dataset import Dataset
from textclf.datasets.preparing import default_folder
from textclf.datasets.settings import PATH_KEYS
from textclf.datasets.shards import Shards
from textclf.datasets.split import NOT_TEST
from textclf.errors import Damaged, DataError, StorageError, Unreachable
from textclf.members.base import Hardware
from textclf.members.checkpoints import Checkpoints
from textclf.model.bundle import Bundle
from textclf.model.files import DESCRIPTION, ModelFolders, load_bundle, save_bundle
from textclf.runs.metrics import FORMAT_VERSION, RunMetrics
from textclf.runs.settings import RunSettings
from textclf.runs.stored_model import StoredModel, TrainingRecord
from textclf.scoring.comparison import Tallies
from textclf.scoring.scores import Scores
from textclf.system import process
from textclf.system.folders import entries, files_in, remove, transfer, workspace
from textclf.system.locks import claimed
from textclf.system.records import StoredRecord
from textclf.system.remote import URL, is_remote
from textclf.system.storage import (
    damaged,
    move_file,
    read_arrays,
    read_json,
    snapshot,
    user_path,
    version_of,
    write_arrays,
    write_json,
)
from textclf.text.texts import Texts, rebatch

_SETTINGS = "config.json"
METRICS = "metrics.json"  # written last: a run that has it is finished
_MODEL = "model"
_VALIDATION = "validation"
_SAMPLES = "samples.json"
_TO_CHECK = "new_labels.csv"
_HELD_OUT, _HELD_OUT_DESCRIPTION = "held_out", "held_out/held_out.json"
_TALLIES = "tallies"
_INHERITED = "inherited.npz"
_CHECKPOINTS = "checkpoints"
_TENSORBOARD = "tensorboard"
_SEARCH = "search"
_EXPORT = "export"
_PARTIAL = ".*.partial"  # whatever is half-written
_NEW_RESULT = ".result.partial"
_EARLIER_MODEL = ".earlier"  # a whole copy, which is what loads while a new result moves in
_SAMPLE_DOCUMENTS, _SAMPLE_BYTES, _CHARACTERS_A_SAMPLE = 300, 300_000, 20_000


class _Samples(StoredRecord):
    """Some validation texts, on which an export is checked."""

    format_version: int = 1
    texts: list[str]
    cells: list[dict[str, str]] = []  # noqa: RUF012  (each one's feature columns, if there are any)


class _HeldOut(StoredRecord):
    """The content of held_out.json, beside each member's logits."""

    format_version: int = 2
    parts: tuple[str, ...]  # of the shards, whose documents are the rows
    members: list[str]


@dataclass(frozen=True)
class Run(StoredModel):
    """The one place that knows the names of a run's files. The folder need not exist yet."""

    @property
    def checkpoints(self) -> Checkpoints:
        """Where training keeps what it needs to carry on."""
        return Checkpoints(self.folder / _CHECKPOINTS)

    @property
    def tensorboard(self) -> Path:
        """The folder of the event files."""
        return self.folder / _TENSORBOARD

    @property
    def search(self) -> Path:
        """Where `search` keeps its trials."""
        return self.folder / _SEARCH

    @property
    def documents_to_check(self) -> Path:
        """Where a continued run lists the earlier documents that probably have a new label."""
        return self.folder / _TO_CHECK

    @property
    def default_export(self) -> Path:
        """Where an export goes without `output`."""
        return self.folder / _EXPORT

    @property
    def is_started(self) -> bool:
        """Whether `train` has written its settings here."""
        with suppress(Damaged):  # no config.json, or someone else's
            self.settings()
            return True
        return False

    @property
    def has_model(self) -> bool:
        """Whether there is a model folder, finished or not."""
        return (self.folder / _MODEL).is_dir()

    @property
    def is_finished(self) -> bool:
        """Whether a model can be loaded."""
        return self.has_model and (self.folder / METRICS).is_file()

    @property
    def was_stopped_while_publishing(self) -> bool:
        """Whether a new result was cut short while it replaced the last. Ask under the lock."""
        return self._earlier_description.exists()

    @property
    def finished_at(self) -> int:
        """A time by which finished runs can be ordered."""
        return (self.folder / METRICS).stat().st_mtime_ns

    def lock(self) -> AbstractContextManager[Path]:
        """Make the folder, and keep other commands from writing to it inside the block."""
        return claimed(self.folder)

    def check_trainable(self) -> None:
        """Refuse a folder that is neither empty nor the work of `train`."""
        is_empty = all(fnmatch(name, _PARTIAL) for name in entries(self.folder))
        if not (is_empty or self.is_started):
            raise folder_in_use(self.folder)

    def clear_partials(self) -> None:
        """Delete what a killed command left half-written."""
        for path in [*self.folder.glob(_PARTIAL), *self.checkpoints.folder.glob(_PARTIAL)]:
            remove(path)
        if not self.was_stopped_while_publishing:
            remove(self.folder / _EARLIER_MODEL)

    def clear_finished_work(self) -> None:
        """Delete all among the checkpoints that more epochs would not need."""
        self.checkpoints.keep_newest_alone([self.checkpoints.folder / _INHERITED])

    def settings(self) -> RunSettings:
        """Read how the run was started."""
        return RunSettings.read(self.folder / _SETTINGS)

    def write_settings(self, settings: RunSettings) -> None:
        """Store how the run was started."""
        settings.write(self.folder / _SETTINGS)

    def metrics(self) -> RunMetrics:
        """Read a finished run's scores and times."""
        path = self.folder / METRICS
        try:
            return RunMetrics.from_stored(read_json(path, FORMAT_VERSION))
        except (KeyError, TypeError) as error:
            raise damaged(path, f"it lacks {error}") from error

    def training_record(self) -> TrainingRecord | None:
        """Return both the settings and the scores."""
        return TrainingRecord(self.settings(), self.metrics()) if self.is_started else None

    def samples(self) -> Texts:
        """Return some validation texts, if the run has kept any."""
        path = self.folder / _SAMPLES
        stored = _Samples.read(path) if path.exists() else _Samples(texts=[])
        return Texts.of(stored.texts, stored.cells)

    def held_out(self, dataset: Dataset) -> tuple[Dataset, dict[str, Scores]] | None:
        """Return the held-out documents that a refit has learnt, and their logits before it."""
        if not self._is_refitted:
            return None
        stored, folder = _HeldOut.read(self.folder / _HELD_OUT_DESCRIPTION), self.folder / _HELD_OUT
        counts = len(dataset.labels), dataset.kept_labels
        logits = {name: Scores.load(folder / f"{name}.npy", *counts) for name in stored.members}
        return dataset.part(*stored.parts).without_suggested(), logits

    @property
    def _is_refitted(self) -> bool:
        return (self.folder / _HELD_OUT_DESCRIPTION).is_file()

    @property
    def learnt_parts(self) -> tuple[str, ...]:
        """The parts of the shards that the model has learnt from."""
        return NOT_TEST if self._is_refitted else ("train",)

    def inherited_texts(self) -> np.ndarray:
        """Return the keys of the texts that the weights which it started from had learnt."""
        path = self.checkpoints.folder / _INHERITED
        return read_arrays(path)["keys"] if path.exists() else np.empty(0, np.uint64)

    def write_inherited_texts(self, keys: np.ndarray) -> None:
        """Write what `inherited_texts` returns."""
        write_arrays(self.checkpoints.folder / _INHERITED, {"keys": keys})

    def tallies(self, part: str) -> Tallies | None:
        """Return how the model did on each document of a part, if the run has kept that."""
        path = self.folder / _TALLIES / f"{part}.npz"
        return Tallies(**read_arrays(path)) if path.exists() else None

    def layout(self) -> Layout | None:
        """Return how the run's corpus was read, if it came from files."""
        return self.settings().shards.layout if self.is_started else None

    def corpus_files(self, compared_with: Path | None) -> Iterator[Path]:
        """Yield the files that the run was trained and tested on, if they are still there."""
        looks_in_buckets = is_remote(compared_with)
        with suppress(DataError, Damaged, Unreachable):
            keys = self.settings().shards.settings.flat()
            patterns = [name for key in PATH_KEYS.values() for name in as_list(keys[key])]
            yield from find_files([p for p in patterns if looks_in_buckets or not URL.match(p)])

    def own_files(self) -> Iterator[Path]:
        """Yield the files that the model and its results consist of."""
        folders = (_MODEL, _VALIDATION, _HELD_OUT, _TALLIES)
        yield from (self.folder / name for name in (_SETTINGS, METRICS, _SAMPLES))
        yield from (path for folder in folders for path in files_in(self.folder / folder))

    def shards(self) -> Shards | None:
        """Return the shards that the run was trained on, if they are still there."""
        if not self.is_started:
            return None
        settings = self.settings()
        used = settings.shards
        default = default_folder(used.settings, used.fingerprint)
        for folder in filter(None, (used.folder, settings.keys["shard.dir"], str(default))):
            with suppress(StorageError):
                shards = Shards.open(user_path(folder))
                if shards.manifest.fingerprint == used.fingerprint:
                    return shards.with_described(used.described)
        return None

    @property
    def model_folders(self) -> ModelFolders:
        """Where the model's files lie."""
        return ModelFolders(self.folder / _MODEL, self.folder / _VALIDATION)

    def load_bundle(self, hardware: Hardware, with_dropped: bool = False) -> Bundle:
        """Read the model. While the run is being extended, that is the old one or the new."""
        while True:
            state = self._publishing_state()
            is_being_replaced, _ = state
            source = Run(self.folder / _EARLIER_MODEL) if is_being_replaced else self
            try:
                bundle = load_bundle(source.model_folders, hardware, with_dropped)
            except (StorageError, OSError):
                if self._publishing_state() == state:
                    raise
            else:
                if self._publishing_state() == state:
                    return bundle

    def write_result(self, bundle: Bundle, samples: Texts, settings: RunSettings) -> None:
        """Write the model and what goes with it, into the run that `publishing` yields."""
        save_bundle(bundle, self.model_folders)
        cells = [dict(own) for own in samples.cells_by_row() if own]
        _Samples(texts=list(samples), cells=cells).write(self.folder / _SAMPLES)
        self.write_settings(settings)

    def write_held_out(self, parts: tuple[str, ...], logits: Mapping[str, Scores]) -> None:
        """Write what `held_out` returns."""
        for name, scores in logits.items():
            scores.save(self.folder / _HELD_OUT / f"{name}.npy")
        _HeldOut(parts=parts, members=list(logits)).write(self.folder / _HELD_OUT_DESCRIPTION)

    def write_tallies(self, part: str, tallies: Tallies) -> None:
        """Write what `tallies` returns."""
        write_arrays(self.folder / _TALLIES / f"{part}.npz", tallies._asdict())

    def write_metrics(self, metrics: RunMetrics) -> None:
        """Write the scores and times, which mark the run as finished."""
        write_json(self.folder / METRICS, FORMAT_VERSION, metrics.to_stored())

    @contextmanager
    def publishing(self) -> Iterator["Run"]:
        """Yield a scratch run whose files then move into this one, the metrics last."""
        with workspace(self.folder / _NEW_RESULT) as scratch:
            yield Run(scratch)
            with process.deferring_signals(), self._keeping_earlier_model():
                transfer(set(files_in(scratch)) - {scratch / METRICS}, scratch, self.folder)
                move_file(scratch / METRICS, self.folder / METRICS)

    @property
    def _earlier_description(self) -> Path:
        """The file that is copied last and deleted first, so that it marks the copy as whole."""
        return self.folder / _EARLIER_MODEL / _MODEL / DESCRIPTION

    @contextmanager
    def _keeping_earlier_model(self) -> Iterator[None]:
        """Keep a finished run's model whole until the block has succeeded."""
        earlier, description = self.folder / _EARLIER_MODEL, self.folder / _MODEL / DESCRIPTION
        if self.is_finished and not self.was_stopped_while_publishing:
            files = {*files_in(self.folder / _MODEL), *files_in(self.folder / _VALIDATION)}
            transfer(files - {description}, self.folder, earlier, snapshot)
            snapshot(description, self._earlier_description)
        yield
        self._earlier_description.unlink(missing_ok=True)
        remove(earlier)

    def _publishing_state(self) -> tuple[bool, object]:
        """Return something that differs after any step of `publishing` that a reader could mind."""
        version = None
        with suppress(FileNotFoundError):
            version = version_of(self.folder / _MODEL / DESCRIPTION)
        return self.was_stopped_while_publishing, version


def sample_texts(batches: Iterable[Documents]) -> Texts:
    """Return the first few texts, on which an export is checked."""
    pieces = rebatch((own.texts for own in batches), _SAMPLE_BYTES, _SAMPLE_DOCUMENTS)
    return next(pieces, Texts.of([])).shorten(_CHARACTERS_A_SAMPLE)


def folder_in_use(folder: str | Path) -> StorageError:
    """Return the error for a `run` that holds someone else's files."""
    return StorageError(
        f"run={folder} is not empty, and nothing in it will be overwritten. "
        "Name another folder, or leave run out for a new one."
    )
