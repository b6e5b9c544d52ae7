"""An export folder: a model that needs no training framework, and none of the user's documents."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import Field

from textclf import migrations
from textclf.corpus.layout import Layout
from textclf.datasets.manifest import StoredLayout
from textclf.datasets.shards import Shards
from textclf.errors import Damaged
from textclf.members.base import Hardware
from textclf.model.bundle import Bundle
from textclf.model.files import DESCRIPTION, ModelFolders, load_bundle
from textclf.runs.stored_model import StoredModel
from textclf.system.installation import CONF, LITE_PROJECT, PACKAGE
from textclf.system.records import Record, StoredRecord
from textclf.system.storage import sha256

EXPORT_DESCRIPTION = "export.json"
VALIDATION = "validation"
_GRAPHS = "*.onnx"
SOURCE, DOCKERFILE = "textclf-source.zip", "Dockerfile"
_MARKS = (EXPORT_DESCRIPTION, SOURCE, DESCRIPTION)  # Any two show that a folder was an export.
_OURS = re.compile(
    rf"(export|model|tokenizer|weights|linear|bag|topics|sentences|encoder)\.(json|npz|onnx)"
    rf"|imitator|saved_model|README\.md|{VALIDATION}|{DOCKERFILE}|{SOURCE}"
)
_SUFFIXES = (".py", ".typed", ".html", ".js", ".css", ".md", ".yaml")
_STEPS = f"""\
# Serves this export with the TensorFlow-free package.
# Untested with Docker: textclf's tests take these steps in a virtual environment only.
#   docker build -t classifier .
#   docker run -p 8000:8000 -e TEXTCLF_TOKEN=a-secret classifier
# It does not start without a token. To reach it by a name other than localhost, add a key such as
# serve.allowed_hosts=classifier.example.org to CMD.
FROM python:3.11-slim
WORKDIR /model
COPY {SOURCE} .
RUN python -m zipfile -e {SOURCE} source \\
    && python -m pip install --no-cache-dir "./source/lite[fast]"
COPY --chown=nobody . .
ENV XDG_CACHE_HOME=/tmp/cache
USER nobody
# The kernels are compiled for the CPU that builds the image. Another kind compiles them again.
RUN python -m textclf.runs /model
EXPOSE 8000
CMD ["textclf", "serve", "run=/model", "serve.host=0.0.0.0", "serve.port=8000"]
"""


class Check(Record):
    """How closely an export matched its run."""

    texts: int
    largest_difference: dict[str, float]  # in a score, for each format


class ExportDescription(StoredRecord):
    """The content of export.json."""

    upgrade = staticmethod(migrations.export)

    format_version: int = 4
    run: str
    graph_sha256: str | None  # None where no member has a graph
    layout: StoredLayout = None
    check: Check
    # The fingerprint of shards whose validation part it has learnt, if its texts are not listed.
    learnt_shards: str | None = Field(default=None, exclude=True)
    files: list[str]


@dataclass(frozen=True)
class Export(StoredModel):
    """The one place that knows the names of an export's files."""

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

    def hides_learnt_validation(self, shards: Shards) -> bool:
        """Tell whether it has learnt the validation part of some shards, and lists none of it."""
        return self.description().learnt_shards == shards.manifest.fingerprint

    def own_files(self) -> Iterator[Path]:
        """Yield the files that the export consists of."""
        yield from (self.folder / name for name in self.description().files)
        yield from self.model_folders.validation.glob("*")

    def own_names(self) -> set[str]:
        """Name what export wrote here. If the list is lost, that is what any export may have."""
        with suppress(Damaged):
            return set(self.description().files)
        has_marks = sum((self.folder / name).exists() for name in _MARKS) > 1
        return {p.name for p in self.folder.glob("*") if has_marks and _OURS.fullmatch(p.name)}

    def load_bundle(self, hardware: Hardware, with_dropped: bool = False) -> Bundle:
        """Read the model, with all that is stored beside it."""
        self.description()  # which refuses one that is damaged or too new
        return load_bundle(self.model_folders, hardware, with_dropped)


def write_container_files(folder: Path) -> None:
    """Write the Dockerfile, and the source that it installs, laid out as in a checkout."""
    (folder / DOCKERFILE).write_text(_STEPS)
    files = {"lite/pyproject.toml": LITE_PROJECT}
    for name, home in {"textclf": PACKAGE, "conf": CONF}.items():
        for path in sorted(home.rglob("*")):
            if path.suffix in _SUFFIXES and (home == CONF or CONF not in path.parents):
                files[f"{name}/{path.relative_to(home)}"] = path
    with zipfile.ZipFile(folder / SOURCE, "w") as archive:
        for name, path in files.items():  # with no dates, so that two exports are alike
            archive.writestr(zipfile.ZipInfo(name), path.read_bytes(), zipfile.ZIP_DEFLATED)
