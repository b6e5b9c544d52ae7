from collections import Counter
from pathlib import Path

from textclf.config import DataConfig
from textclf.corpus.reader import Reader
from textclf.corpus.rejects import rejecting, stop

TEXTS = [
    "The parcel is late, and nobody answers.",
    'It says "locked" after one try.',
    "Die Tür schließt nicht; bitte prüfen.",
    "Please send the invoice again.",
    "The app freezes on launch today.",
    "My refund has not been paid back.",
]
LABELS = [("ship", "help"), ("login",), ("help",), ("bill",), (), ("bill", "ship")]
PAIRS = list(zip(TEXTS, LABELS, strict=True))


def saved(content, name="a.csv"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(name)


def labelled_in(reader, reject=stop):
    return [document for batch in reader.batches(reject) for document in batch[batch.is_labelled]]


def read(path, labelled=True, **keys):
    """Return the documents and the reader."""
    reader = Reader([Path(path)], DataConfig(**keys), labelled)
    with rejecting(keys.get("rejects")) as reject:
        return labelled_in(reader, reject), reader


def pairs(path, **keys):
    return [(document.text, document.labels) for document in read(path, **keys)[0]]


def counts(path):
    documents, _ = read(path)
    labels = Counter(name for document in documents for name in document.labels)
    return {"documents": len(documents), "labels": dict(labels)}
