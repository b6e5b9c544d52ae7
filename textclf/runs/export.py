"""An export folder: a model that needs no training framework, and none of the user's documents."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pydantic import Field

from textclf.corpus.layout import Layout
from textclf.errors import Damaged
from textclf.members.base import Hardware
from textclf.model.files import ModelFolders, load_model
from textclf.model.model import Model
from textclf.shards.manifest import StoredLayout
from textclf.system.records import Record, StoredRecord
from textclf.system.storage import sha256

EXPORT_DESCRIPTION = "export.json"
VALIDATION = "validation"
_GRAPHS = "*.onnx"


class Check(Record):
    """How closely an export matched its run."""

    texts: int
    largest_difference: dict[str, float]  # in a score, for each format


class ExportDescription(StoredRecord):
    """The content of export.json."""

    format_version: int = 3
    run: str
    graph_sha256: str | None  # None where no member has a graph
    layout: StoredLayout = None
    check: Check
    # Up to version 2: the shards' fingerprint, if it has learnt their validation part.
    learnt_shards: str | None = Field(default=None, exclude=True)
    files: list[str]


@dataclass(frozen=True)
class Export:
    """The one place that knows the names of an export's files."""

    folder: Path

    @property
    def is_finished(self) -> bool:
        """Whether the folder is an export."""
        return (self.folder / EXPORT_DESCRIPTION).is_file()

    @property
    def model_folders(self) -> ModelFolders:
        """Where the model's files lie."""
        return ModelFolders(self.folder, self.folder / VALIDATION, is_export=True)

    def description(self) -> ExportDescription:
        """Read export.json."""
        return ExportDescription.read(self.folder / EXPORT_DESCRIPTION)

    def finish(self, run: str, layout: Layout | None, check: Check) -> None:
        """Write export.json, once all other files are there."""
        graphs = sorted(self.folder.glob(_GRAPHS))
        ExportDescription(
            run=run,
            graph_sha256=sha256(graphs[0]) if graphs else None,
            layout=layout,
            check=check,
            files=sorted([EXPORT_DESCRIPTION, *(path.name for path in self.folder.iterdir())]),
        ).write(self.folder / EXPORT_DESCRIPTION)

    def layout(self) -> Layout | None:
        """Return how the run's corpus was read, if it came from files."""
        return self.description().layout

    def corpus_files(self, beside: Path | None) -> Iterator[Path]:
        """Yield nothing: an export does not say where its corpus lies."""
        return iter(())

    def own_files(self) -> Iterator[Path]:
        """Yield the files that the export consists of."""
        yield from (self.folder / name for name in self.description().files)
        yield from self.model_folders.validation.glob("*")

    def load_model(self, hardware: Hardware, with_dropped: bool = False) -> Model:
        """Read the model."""
        description = self.description()
        if description.format_version == 1:  # whose model.json lists no hashes
            graphs = sorted(self.folder.glob(_GRAPHS))
            if description.graph_sha256 not in [sha256(graph) for graph in graphs]:
                raise Damaged(
                    f"The graph in {self.folder} is missing or has changed. "
                    "Copy or export it again."
                )
        return load_model(self.model_folders, hardware, with_dropped)
