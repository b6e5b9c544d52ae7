"""The labelled documents that a classifier is scored on."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import IO, NamedTuple, Self

import orjson

from textclf.corpus.document import Document, cells_of, with_cells
from textclf.datasets.dataset import Dataset
from textclf.scoring.scores import Scores


class Labelled(NamedTuple):
    """Documents that can be gone through several times."""

    name: str
    documents: Callable[[], Iterable[Document]]  # each call starts them again
    source_ids: Callable[[], list[str]]  # of all documents in the files that they came from
    labels: list[str]  # that exist, even if none of the documents has them
    # Where the model has learnt from these documents: its members' logits from before they did.
    held_out_logits: Mapping[str, Scores] | None = None

    is_from_shards: bool = False  # so that their generated ids cannot have moved

    def only(self, is_wanted: Callable[[Document], bool]) -> Self:
        """Return some of the documents."""
        return self._replace(documents=lambda: filter(is_wanted, self.documents()))

    @classmethod
    def of_part(cls, dataset: Dataset, part: str) -> Self:
        """Take one part out of all documents of some shards."""
        manifest = dataset.shards.manifest
        ready_made = manifest.rows.keys() - {"train"}
        read_together = [part] if part in ready_made else manifest.splits.keys() - ready_made
        documents, ids = dataset.part(part).documents, dataset.part(*read_together).ids
        return cls(part, documents, ids, dataset.labels, is_from_shards=True)

    @classmethod
    def spooled(cls, name: str, documents: Iterable[Document], scratch: IO[bytes]) -> Self:
        """Read a stream once, and keep it in a scratch file."""
        for document in documents:
            marks = document.is_blank, document.is_suggested
            fields = [document.id, document.text, document.labels, cells_of(document.text), *marks]
            scratch.write(orjson.dumps(fields) + b"\n")

        def again() -> Iterator[Document]:
            scratch.seek(0)
            for id_, text, labels, cells, is_blank, is_suggested in map(orjson.loads, scratch):
                marks = {"is_blank": is_blank, "is_suggested": is_suggested}
                yield Document(id_, with_cells(text, cells), tuple(labels), **marks)

        return cls(name, again, lambda: [document.id for document in again()], [])
