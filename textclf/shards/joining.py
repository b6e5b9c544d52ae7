"""Shards of a new corpus together with an earlier run's documents, each in the part that it had."""

import hashlib
from collections import Counter
from collections.abc import Iterator

import numpy as np

from textclf.corpus.document import Document
from textclf.corpus.identity import Later
from textclf.corpus.relabelling import Relabelling
from textclf.errors import ConfigError
from textclf.shards.building import shard_parts
from textclf.shards.folder import Shards, text_hashes, with_texts
from textclf.shards.part_names import PARTS
from textclf.shards.settings import ShardSettings
from textclf.system import console

_FINGERPRINT_DIGITS = 12
_LABELS_NAMED = 10


class Join:
    """Two corpora. A document that both have takes its labels from the new, and keeps its part.

    Only a ready-made part of the new corpus keeps a document that the earlier one had elsewhere.
    """

    def __init__(self, earlier: Shards, new: Shards) -> None:
        self._earlier, self._new = earlier, new
        self._earlier_texts = {part: text_hashes(earlier.documents(part)) for part in PARTS}
        self._new_texts = {part: text_hashes(new.documents(part)) for part in PARTS}
        self._edited = np.array(
            [], np.uint64
        )  # the earlier texts of documents that have another now
        self._follow_ids()
        self.relabelling = _joint_relabelling(earlier, new)

    def _follow_ids(self) -> None:
        """Let a text that was edited under its id stand for the earlier one."""
        later = Later(self._new.documents(*PARTS))
        shares_ids = later.shares_ids(self._earlier.documents(*PARTS))
        for part in PARTS:
            again = (d for d in self._earlier.documents(part) if later.replaces(d, shares_ids))
            edited = list(with_texts(again, np.concatenate([*self._new_texts.values()]), False))
            if ids := {document.id for document in edited}:
                now = text_hashes(d for d in self._new.documents(*PARTS) if d.id in ids)
                self._earlier_texts[part] = np.concatenate([self._earlier_texts[part], now])
                self._edited = np.concatenate([self._edited, text_hashes(edited)])

    @property
    def changes_anything(self) -> bool:
        """Whether the new corpus lacks an earlier document, or has one in another part."""
        return not all(np.isin(self._earlier_texts[p], self._new_texts[p]).all() for p in PARTS)

    @property
    def shares_labels(self) -> bool:
        """Whether the two are plainly about one task: a label is shared, or only one is new."""
        earlier, new = (set(self.relabelling(s.labels)) for s in (self._earlier, self._new))
        return bool(earlier & new) or len(new) == 1

    def shards(self, settings: ShardSettings, threads: int | None) -> Shards:
        """Write the joined shards beside the new corpus's own. `settings` give their tokens."""
        own, lost = self._new.manifest, sorted(self.relabelling.rare & {*self._earlier.labels})
        if lost:
            raise ConfigError(
                "labels.min_count counts only the new documents, and would drop these labels of "
                f"the earlier model: {console.some(lost, _LABELS_NAMED)}. Leave it out: the "
                "earlier run's limit still holds."
            )
        marks = (own.fingerprint, self._earlier.manifest.fingerprint, settings.tokenizer.pretrained)
        fingerprint = hashlib.sha256(repr(marks).encode()).hexdigest()
        name = f"{self._new.folder.resolve().name}-joined-{fingerprint[:_FINGERPRINT_DIGITS]}"
        folder = self._new.folder.resolve().parent / name
        if own.fingerprint and Shards.is_whole(folder, fingerprint):
            return Shards.open(folder)
        parts = {part: self.relabelling.applied(self._documents(part)) for part in PARTS}
        facts = {
            "fingerprint": fingerprint,
            "own_fingerprint": own.fingerprint or fingerprint,
            "rows": own.rows,
            "layout": own.layout,
            "relabelling": self.relabelling,
        }
        return shard_parts(parts, settings, folder, threads, facts)

    def _documents(self, part: str) -> Iterator[Document]:
        """Yield a part's documents. The unlabelled ones come with the training part."""
        new_texts = np.concatenate([*self._new_texts.values(), self._edited])
        earlier_texts = np.concatenate(list(self._earlier_texts.values()))
        yield from with_texts(self._earlier.documents(part), new_texts, is_wanted=False)
        for source in PARTS:
            documents = self._new.documents(source)
            if source != "train" and source in self._new.manifest.rows:
                yield from documents if source == part else ()
            elif source == part:
                elsewhere = np.setdiff1d(earlier_texts, self._earlier_texts[part])
                yield from with_texts(documents, elsewhere, is_wanted=False)
            else:
                earlier_here = np.setdiff1d(self._earlier_texts[part], self._earlier_texts[source])
                yield from with_texts(documents, earlier_here, is_wanted=True)
        if part == "train":
            yield from with_texts(self._new.unlabelled(), earlier_texts, is_wanted=False)
            seen = np.concatenate([new_texts, text_hashes(self._new.unlabelled())])
            yield from with_texts(self._earlier.unlabelled(), seen, is_wanted=False)


def _joint_relabelling(earlier: Shards, new: Shards) -> Relabelling:
    """Both corpora's rules hold. A label that the earlier model lacks needs its least count."""
    joint = earlier.manifest.relabelling.overruled(new.manifest.relabelling)
    unlimited = joint.with_rare(frozenset(), joint.min_count)
    counts = Counter(name for d in unlimited.applied(new.documents(*PARTS)) for name in d.labels)
    candidates = {*joint.rare, *counts} - {*unlimited(earlier.labels)}
    rare = {name for name in candidates if counts[name] < joint.min_count}
    return joint.with_rare(new.manifest.relabelling.rare | rare, joint.min_count)
