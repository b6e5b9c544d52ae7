"""Run a member over many documents, in bounded memory."""

from collections.abc import Iterable, Iterator

from textclf.corpus.document import Document, chunked
from textclf.members.base import Member
from textclf.scoring.scores import BLOCK_CELLS, Scores
from textclf.system import console

_CHUNK_DOCUMENTS = 4096
_CHUNK_CHARACTERS = 2_000_000


def in_chunks(documents: Iterable[Document], labels: int) -> Iterator[list[Document]]:
    """Group documents so that neither their texts nor their scores take much memory."""
    most = min(_CHUNK_DOCUMENTS, max(BLOCK_CELLS // labels, 1))
    return chunked(documents, most, _CHUNK_CHARACTERS)


def member_logits(member: Member, documents: Iterable[Document], total: int, labels: int) -> Scores:
    """Return a member's logits for `total` documents in a new file, which the caller closes."""
    logits = Scores(labels)
    with console.progress(f"Scoring with the {member.title}", total) as advance:
        for chunk in in_chunks(documents, labels):
            logits.append(member.logits([document.text for document in chunk]))
            advance(len(chunk))
    return logits
