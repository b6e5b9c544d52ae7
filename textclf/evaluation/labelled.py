"""The labelled documents that a classifier is scored on."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from textclf.corpus.documents import Documents, Labels
from textclf.corpus.spool import Spool
from textclf.datasets.dataset import Dataset
from textclf.scoring.scores import Scores
from textclf.text.columns import Coded


@dataclass(frozen=True)
class LabelledDocuments:
    """Documents that stay on disk, with the labels that count for them."""

    name: str
    documents: Dataset | Spool
    labels: Coded[Labels]
    source: Dataset | Spool  # all documents of the files that they came from
    # Where the model has learnt from these documents: its members' logits from before they did.
    held_out_logits: Mapping[str, Scores] | None = None

    @classmethod
    def of(cls, name: str, documents: Dataset | Spool) -> Self:
        """Take documents with their own labels."""
        columns = [own.labels for own in documents.batches()] or [Coded.of([])]
        return cls(name, documents, Coded.concat(columns), documents)

    @classmethod
    def of_part(cls, dataset: Dataset, part: str) -> Self:
        """Take one part out of all documents of some shards."""
        manifest = dataset.shards.manifest
        ready_made = manifest.rows.keys() - {"train"}
        read_together = [part] if part in ready_made else manifest.splits.keys() - ready_made
        return replace(cls.of(part, dataset.part(part)), source=dataset.part(*read_together))

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, is_wanted: np.ndarray) -> Self:
        return replace(self, documents=self.documents[is_wanted], labels=self.labels[is_wanted])

    def batches(self) -> Iterator[Documents]:
        """Stream the documents."""
        rows = slice(0, 0)
        for batch in self.documents.batches():
            rows = slice(rows.stop, rows.stop + len(batch))
            yield replace(batch, labels=self.labels[rows])

    def column(self, compute: Callable[[Documents], np.ndarray]) -> np.ndarray:
        """Return a value for each document, which a function gives for each batch."""
        return np.concatenate([*map(compute, self.documents.batches())] or [np.empty(0, bool)])

    @property
    def known_labels(self) -> Sequence[str]:
        """The labels that exist, even if none of the documents has them."""
        return self.documents.labels if isinstance(self.documents, Dataset) else ()
