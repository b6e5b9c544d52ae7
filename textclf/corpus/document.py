"""The one record that every reader yields."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple


class Document(NamedTuple):
    """A text, with its id and the names of its labels."""

    id: str
    text: str
    labels: tuple[str, ...] = ()
    key: str = ""  # its value in split.column
    is_labelled: bool = True  # False where nobody has decided on its labels yet
    columns: dict[str, Any] | None = None  # its row as the file holds it, if that was asked for
    is_blank: bool = False  # Nothing was entered for its labels.
    is_suggested: bool = False  # A model chose it for being hard, so it is never held out.


def chunked(
    documents: Iterable[Document], most: int = 8192, characters: int = 4_000_000
) -> Iterator[list[Document]]:
    """Group a stream into lists, each ending at `most` documents or `characters` of text."""
    chunk: list[Document] = []
    size = 0
    for document in documents:
        chunk.append(document)
        size += len(document.text)
        if len(chunk) >= most or size >= characters:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk
