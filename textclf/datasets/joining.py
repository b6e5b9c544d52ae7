"""Shards of a new corpus together with an earlier run's documents, each in the part that it had."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from textclf.corpus.corrections import Corrections
from textclf.corpus.documents import Documents, exclude
from textclf.corpus.relabelling import LabelUses, Relabelling
from textclf.datasets.building import shard_parts
from textclf.datasets.dataset import Dataset
from textclf.datasets.settings import ShardSettings
from textclf.datasets.shards import Shards
from textclf.datasets.split import PARTS, TRAIN
from textclf.errors import ConfigError
from textclf.system import log
from textclf.system.permissions import no_more_readable_than
from textclf.text.columns import Coded
from textclf.text.identity import document_keys
from textclf.text.near_copies import group_copies

_FINGERPRINT_DIGITS = 12
_LABELS_NAMED = 10


class Join:
    """Two corpora. A document that both have takes its labels from the new, and keeps its part.

    A near copy of an earlier document joins that one's part too. Only a ready-made part of the new
    corpus keeps a document that the earlier one had elsewhere.
    """

    def __init__(self, earlier: Shards, new: Shards) -> None:
        self._earlier, self._new = Dataset.of(earlier), Dataset.of(new)
        corrections, successors = Corrections(self._new.batches()), []
        pairing = corrections.pair(self._with_new_columns(self._earlier.batches()))
        for batch in self._with_new_columns(self._earlier.batches()):
            found = corrections.find(batch, pairing)
            successors += [found[n].number if n in found else -1 for n in range(len(batch))]
        # For each earlier document, the new one that stands for it, or -1.
        self._successors = np.array(successors)
        self.relabelling = _joint_relabelling(earlier, new)

    @property
    def changes_anything(self) -> bool:
        """Whether the new corpus lacks an earlier document, or has one in another part."""
        if (self._successors < 0).any():
            return True
        return bool((self._new.parts[self._successors] != self._earlier.parts).any())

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
        new_parts = self._new_parts()
        parts = {part: self.relabelling.apply(self._documents(part, new_parts)) for part in PARTS}
        with no_more_readable_than(self._earlier.shards.text_files(), self._new.shards.folder):
            mark = self._earlier.shards.manifest.fingerprint
            return rewritten(self._new.shards, parts, self.relabelling, settings, mark, threads)

    @property
    def _ready_made(self) -> Dataset:
        return self._new.part(*self._new.shards.manifest.rows.keys() - {"train"})

    def _new_parts(self) -> np.ndarray:
        """Return int[new documents], each one's index into PARTS."""
        earlier, new = self._earlier, self._new
        groups = group_copies(
            np.concatenate([earlier.keys, new.keys]),
            np.concatenate([earlier.signatures, new.signatures]),
        )
        group_parts = np.full(len(groups), len(PARTS))
        np.minimum.at(group_parts, groups[: len(earlier)], earlier.parts)
        joined = group_parts[groups[len(earlier) :]]
        parts = np.where(joined < len(PARTS), joined, new.parts)
        parts[new.is_suggested] = TRAIN
        is_replaced = self._successors >= 0
        parts[self._successors[is_replaced]] = earlier.parts[is_replaced]
        return np.where(self._ready_made.has(new), new.parts, parts)

    def _documents(self, part: str, new_parts: np.ndarray) -> Iterator[Documents]:
        """Yield a part's documents. The unlabelled ones come with the training part."""
        earlier, new = self._earlier, self._new
        left = self._with_new_columns(earlier[self._successors < 0].part(part).batches())
        yield from exclude(left, self._ready_made.keys)
        for source in PARTS:
            yield from new[new_parts == PARTS.index(part)].part(source).batches()
        if part == "train":
            yield from exclude(new.shards.unlabelled(), earlier.keys)
            seen = [new.keys, *(document_keys(own.texts) for own in new.shards.unlabelled())]
            yield from exclude(self._with_new_columns(earlier.shards.unlabelled()), np.hstack(seen))

    def _with_new_columns(self, batches: Iterable[Documents]) -> Iterator[Documents]:
        """Give earlier documents the new corpus's feature columns, blank if they had none such."""
        names = self._new.shards.feature_columns
        return (replace(own, texts=own.texts.with_columns(names)) for own in batches)


def rewritten(
    shards: Shards,
    parts: Mapping[str, Iterable[Documents]],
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
        "settings": settings,
    }
    undivided = settings.updated({"split.test": 0.0})
    with no_more_readable_than(shards.text_files(), folder):
        return shard_parts(parts, relabelling, undivided, folder, threads, facts)


def _joint_relabelling(earlier: Shards, new: Shards) -> Relabelling:
    """Both corpora's rules hold. A label that the earlier model lacks needs its least count."""
    joint = earlier.manifest.relabelling.override(new.manifest.relabelling)
    uses = LabelUses(Counter(new.manifest.labels), set())
    joint = joint.respelt(uses, joint(earlier.labels), layout=None)
    unlimited = joint.with_rare(frozenset(), joint.min_count)
    labels = Coded.concat([own.labels for own in Dataset.of(new).batches()])
    counts = LabelUses.of(unlimited.with_parents().map(labels)).counts
    candidates = {*joint.rare, *counts} - {*unlimited.with_parents()(earlier.labels)}
    rare = {name for name in candidates if counts[name] < joint.min_count}
    return joint.with_rare(new.manifest.relabelling.rare | rare, joint.min_count)
