"""One document from the copies that several annotators' files hold of it."""

from collections import Counter
from collections.abc import Iterable, Iterator

from textclf.corpus.document import Document
from textclf.corpus.file_group import Findings
from textclf.corpus.identity import text_key
from textclf.corpus.source import DOCUMENTS, MERGED, UNLABELLED


def agreed(documents: Iterable[Document], findings: Findings) -> Iterator[Document]:
    """Yield each document once, with the labels that half or more of those who labelled it gave."""
    copies: dict[tuple[str, int], list[Document]] = {}
    for document in documents:
        copies.setdefault((document.id, text_key(document.text)), []).append(document)
    account, disputed = findings.account, 0
    for own in copies.values():
        own.sort(key=lambda copy: copy.is_blank or not copy.is_labelled)
        answers = [copy.labels for copy in own if copy.is_labelled and not copy.is_blank]
        votes = Counter(name for labels in answers for name in labels)
        disputed += any(count < len(answers) for count in votes.values())
        for spare in own[1:]:
            account.counts[DOCUMENTS if spare.is_labelled else UNLABELLED] -= 1
            account.counts[MERGED] += 1
            account.blank -= spare.is_blank and spare.is_labelled
        yield own[0]._replace(labels=tuple(n for n in votes if 2 * votes[n] >= len(answers)))
    if disputed:
        findings.notes.append(
            f"The annotators disagree on {disputed:,} documents. Each has the labels that at least "
            "half of those who labelled it gave."
        )
