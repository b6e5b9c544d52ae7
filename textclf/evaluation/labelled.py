"""The labelled documents that a classifier is scored on."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import IO, NamedTuple, Self

import orjson

from textclf.corpus.document import Document
from textclf.scoring.scores import Scores
from textclf.shards.folder import Shards


class Labelled(NamedTuple):
    """Documents that can be gone through several times."""

    name: str
    documents: Callable[[], Iterable[Document]]  # each call starts them again
    source_ids: Callable[[], list[str]]  # of all documents in the files that they came from
    labels: list[str]  # that exist, even if none of the documents has them
    # Where the model has learnt from these documents: its members' logits from before they did.
    held_out_logits: Callable[[], dict[str, Scores]] | None = None

    is_from_shards: bool = False  # so that their generated ids cannot have moved

    def only(self, is_wanted: Callable[[Document], bool]) -> Self:
        """Return some of the documents."""
        return self._replace(documents=lambda: filter(is_wanted, self.documents()))

    @classmethod
    def from_shards(cls, shards: Shards, part: str) -> Self:
        """Take one part of a shard folder."""
        documents, ids = partial(shards.documents, part), partial(shards.ids_read_with, part)
        return cls(part, documents, ids, shards.labels, is_from_shards=True)

    @classmethod
    def spooled(cls, name: str, documents: Iterable[Document], scratch: IO[bytes]) -> Self:
        """Read a stream once, and keep it in a scratch file."""
        for document in documents:
            scratch.write(orjson.dumps([document.id, document.text, document.labels]) + b"\n")

        def again() -> Iterator[Document]:
            scratch.seek(0)
            for id_, text, labels in map(orjson.loads, scratch):
                yield Document(id_, text, tuple(labels))

        return cls(name, again, lambda: [document.id for document in again()], [])
