"""What a shard folder says about itself."""

from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator

from textclf import migrations
from textclf.corpus.layout import Layout
from textclf.corpus.relabelling import Relabelling
from textclf.datasets.settings import ShardSettings
from textclf.datasets.summary import Summary
from textclf.system.records import Record, StoredFile, StoredRecord


def _restore_layout(stored: Any) -> Layout | None:
    try:
        return Layout.from_stored(stored) if isinstance(stored, dict) else stored
    except (KeyError, TypeError) as error:
        raise ValueError(f"it is not a layout ({error})") from error


StoredLayout = Annotated[
    Layout | None,
    PlainValidator(_restore_layout),
    PlainSerializer(lambda layout: layout and layout.to_stored()),
]


class ShardFile(StoredFile):
    """One TFRecord file."""

    documents: int
    records: int


class Split(Record):
    """The training, validation or test part."""

    documents: int
    tokens: int
    longest: int  # tokens in one document
    labels: dict[str, int]  # how many of its documents were given each of the corpus's labels
    shards: list[ShardFile]


class Manifest(StoredRecord):
    """The content of manifest.json, which docs/formats.md describes."""

    upgrade = staticmethod(migrations.manifest)

    format_version: int = 4
    fingerprint: str
    settings: ShardSettings
    documents: int
    truncated: int
    vocabulary_size: int
    summary: Summary
    notes: list[str]
    labels: dict[str, int]  # A parent counts every document of its children too.
    splits: dict[str, Split]
    files: list[StoredFile]  # all but the shards
    rows: dict[str, dict[str, int]] = {}  # noqa: RUF012  (what became of each source's rows)
    layout: StoredLayout = None
    pretrained: str | None = None  # the source of the vectors, with its revision if it has one
    relabelling: Relabelling = Relabelling()
    # Where an earlier run's documents were taken along: the fingerprint without them.
    own_fingerprint: str | None = None

    @property
    def all_files(self) -> list[StoredFile]:
        """Every file of the folder but the manifest."""
        return [*self.files, *(shard for split in self.splits.values() for shard in split.shards)]

    def files_named(self, *names: str) -> list[StoredFile]:
        """Return some of `all_files`."""
        wanted = set(names)
        return [file for file in self.all_files if file.file in wanted]

    def labels_to_learn(self) -> list[str]:
        """Return the labels that occur outside the test part, in order."""
        parts = [split for name, split in self.splits.items() if name != "test"]
        return [name for name in sorted(self.labels) if any(part.labels[name] for part in parts)]
