"""Shards of a new corpus together with an earlier run's documents, each in the part that it had."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from textclf.corpus.document import Document, text_key, text_keys, with_texts
from textclf.corpus.relabelling import LabelUses, Relabelling
from textclf.corpus.revisions import Later
from textclf.datasets.building import shard_parts
from textclf.datasets.dataset import Dataset
from textclf.datasets.settings import ShardSettings
from textclf.datasets.shards import Shards
from textclf.datasets.split import PARTS
from textclf.errors import ConfigError
from textclf.system import log
from textclf.system.permissions import no_more_readable_than

_FINGERPRINT_DIGITS = 12
_LABELS_NAMED = 10


class Join:
    """Two corpora. A document that both have takes its labels from the new, and keeps its part.

    Only a ready-made part of the new corpus keeps a document that the earlier one had elsewhere.
    """

    def __init__(self, earlier: Shards, new: Shards) -> None:
        self._earlier, self._new = Dataset.of(earlier), Dataset.of(new)
        self._earlier_texts = {part: self._earlier.part(part).text_keys for part in PARTS}
        self._new_texts = {part: self._new.part(part).text_keys for part in PARTS}
        self._edited = np.empty(0, np.uint64)  # the earlier texts of those that have another now
        self._follow_ids()
        self.relabelling = _joint_relabelling(earlier, new)

    def _follow_ids(self) -> None:
        """Let a text that was edited under its id stand for the earlier one."""
        later = Later(self._new.documents())
        shares_ids = later.shares_ids(self._earlier.documents())
        for part in PARTS:
            again = (
                d for d in self._earlier.part(part).documents() if later.replaces(d, shares_ids)
            )
            edited = list(with_texts(again, np.concatenate([*self._new_texts.values()]), False))
            if ids := {document.id for document in edited}:
                now = text_keys(d for d in self._new.documents() if d.id in ids)
                self._earlier_texts[part] = np.concatenate([self._earlier_texts[part], now])
                self._edited = np.concatenate([self._edited, text_keys(edited)])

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
        if lost := sorted(self.relabelling.rare & {*self._earlier.labels}):
            raise ConfigError(
                "labels.min_count counts only the new documents, and would drop these labels of "
                f"the earlier model: {log.some(lost, _LABELS_NAMED)}. Leave it out: the "
                "earlier run's limit still holds."
            )
        parts = {part: self.relabelling.applied(self._documents(part)) for part in PARTS}
        with no_more_readable_than(self._earlier.shards.text_files(), self._new.shards.folder):
            mark = self._earlier.shards.manifest.fingerprint
            return rewritten(self._new.shards, parts, self.relabelling, settings, mark, threads)

    def _documents(self, part: str) -> Iterator[Document]:
        """Yield a part's documents. The unlabelled ones come with the training part."""
        new_texts = np.concatenate([*self._new_texts.values(), self._edited])
        earlier_texts = np.concatenate(list(self._earlier_texts.values()))
        yield from with_texts(self._earlier.part(part).documents(), new_texts, is_wanted=False)
        earlier_parts = {key: p for p in PARTS for key in self._earlier_texts[p].tolist()}
        for source in PARTS:
            is_ready_made = source != "train" and source in self._new.shards.manifest.rows
            for document in self._new.part(source).documents():
                usual = "train" if document.is_suggested else source
                own = source if is_ready_made else earlier_parts.get(text_key(document.text), usual)
                if own == part:
                    yield document
        if part == "train":
            yield from with_texts(self._new.shards.unlabelled(), earlier_texts, is_wanted=False)
            seen = np.concatenate([new_texts, text_keys(self._new.shards.unlabelled())])
            yield from with_texts(self._earlier.shards.unlabelled(), seen, is_wanted=False)


def rewritten(
    shards: Shards,
    parts: Mapping[str, Iterable[Document]],
    relabelling: Relabelling,
    settings: ShardSettings,
    mark: str,
    threads: int | None,
) -> Shards:
    """Write other parts in place of some shards' own, beside them. `mark` says why they differ."""
    own = shards.manifest
    marks = (own.fingerprint, mark, settings.tokenizer.pretrained)
    fingerprint = hashlib.sha256(repr(marks).encode()).hexdigest()
    name = f"{shards.folder.resolve().name}-joined-{fingerprint[:_FINGERPRINT_DIGITS]}"
    folder = shards.folder.resolve().parent / name
    if own.fingerprint and Shards.is_whole(folder, fingerprint):
        return Shards.open(folder)
    facts = {
        "fingerprint": fingerprint,
        "own_fingerprint": own.own_fingerprint or own.fingerprint or fingerprint,
        "rows": own.rows,
        "layout": own.layout,
        "relabelling": relabelling,
    }
    with no_more_readable_than(shards.text_files(), folder):
        return shard_parts(parts, settings, folder, threads, facts)


def _joint_relabelling(earlier: Shards, new: Shards) -> Relabelling:
    """Both corpora's rules hold. A label that the earlier model lacks needs its least count."""
    joint = earlier.manifest.relabelling.overruled(new.manifest.relabelling)
    uses = LabelUses(Counter(new.manifest.labels), set())
    joint = joint.respelt(uses, joint(earlier.labels), layout=None)
    unlimited = joint.with_rare(frozenset(), joint.min_count)
    counts = Counter(
        name for d in unlimited.applied(Dataset.of(new).documents()) for name in d.labels
    )
    candidates = {*joint.rare, *counts} - {*unlimited(earlier.labels)}
    rare = {name for name in candidates if counts[name] < joint.min_count}
    return joint.with_rare(new.manifest.relabelling.rare | rare, joint.min_count)
