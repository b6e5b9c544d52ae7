"""Read a corpus and its ready-made parts, in this process or on a cluster."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import starmap
from pathlib import Path

import numpy as np

from textclf.config import DataConfig, as_list
from textclf.corpus.documents import Documents
from textclf.corpus.file_group import FileGroup, Findings
from textclf.corpus.files import display_names, find_files
from textclf.corpus.layout import UNLABELLED, Layout
from textclf.corpus.reader import Reader
from textclf.corpus.rejects import Reject, pass_over
from textclf.corpus.revisions import Revisions, open_labelled
from textclf.corpus.source import SplitColumn
from textclf.datasets.intake import Intake, StoredBatch, Storer
from textclf.datasets.settings import ShardSettings
from textclf.system import log

_MOST_UNLABELLED, _MOST_UNLABELLED_BYTES = 300_000, 150_000_000
_THINNING, _SAMPLE_SEED = 0.9, 0


def open_readers(settings: ShardSettings) -> dict[str, Reader | Revisions]:
    """Detect each source's layout. Ready-made parts follow that of the training files."""
    sources, config = settings.sources(), settings.data
    names = display_names([path for paths in sources.values() for path in paths])
    groups = [find_files(pattern) for pattern in as_list(config.path)]
    column = SplitColumn(settings.split.column) if settings.split.column else None
    first: Reader | Revisions
    if len(groups) > 1:
        first = Revisions(groups, config, None, column, names)
    else:
        first = open_labelled(sources["train"], config, None, column, names)
    ready_made = {
        part: paths for part, paths in sources.items() if part not in ("train", UNLABELLED)
    }
    return {"train": first} | {
        part: Reader(paths, config, True, first.layout, None, names)
        for part, paths in ready_made.items()
    }


def open_unlabelled(files: Sequence[Path], config: DataConfig, related: Layout | None) -> Reader:
    """Detect the layout of texts whose labels, if they have any, are not read."""
    keys = {"label_column": None, "merge_rows": False}
    return Reader(files, config.model_copy(update=keys), False, related)


def sample_unlabelled(reader: Reader, reject: Reject) -> Documents:
    """Return a reader's texts in their order, or past a limit a random sample of all of them."""
    rng, texts, bar = np.random.default_rng(_SAMPLE_SEED), 0, 1.0
    kept = [(np.empty(0), Documents.of([]))]  # each with its lot, which must stay below the bar
    for batch in reader.batches(reject):
        lots = np.where(batch.sizes > 0, rng.random(len(batch)), 1)
        kept.append((lots[lots < bar], batch[lots < bar]))
        texts += int((lots < 1).sum())
        while (
            sum(len(own) for _, own in kept) > _MOST_UNLABELLED
            or sum(len(own.texts.data) for _, own in kept) > _MOST_UNLABELLED_BYTES
        ):
            bar *= _THINNING
            kept = [(lots[lots < bar], own[lots < bar]) for lots, own in kept]
    sample = Documents.concat([own for _, own in kept])
    if len(sample) < texts:
        log.info(f"Of {texts:,} unlabelled texts, a random sample of {len(sample):,} is enough.")
    return replace(sample, is_labelled=np.zeros(len(sample), bool))


def read_sources(
    readers: Mapping[str, Reader | Revisions],
    settings: ShardSettings,
    intake: Intake,
    reject: Reject,
) -> None:
    """Take every source in. Later files correct the ready-made parts too.

    Without such files, a cluster's workers read several files side by side.
    """
    corpus, streams = readers["train"], {part: own.batches(reject) for part, own in readers.items()}
    if isinstance(corpus, Revisions):
        for part in streams.keys() - {"train"}:
            corpus.keep_apart(part, partial(_read_ahead, settings, part))
            streams[part] = corpus.correct(part, streams[part])
    may_share = intake.pool.is_cluster and not isinstance(corpus, Revisions)
    for part, reader in readers.items():
        if may_share and isinstance(reader, Reader) and len(reader.groups()) > 1:
            intake.add_stored(_read_on_workers(reader, part, intake, reject))
        else:
            intake.add(streams[part], part)


def _read_on_workers(
    reader: Reader, part: str, intake: Intake, reject: Reject
) -> Iterator[StoredBatch]:
    calls = ((group, intake.storer(part), intake.new_stem()) for group in reader.groups())
    for stored, findings in intake.pool.map(_store_group, calls, ahead=1):
        reader.take(findings, reject)
        yield from stored
    reader.finish()


def _store_group(group: FileGroup, store: Storer, stem: Path) -> tuple[list[StoredBatch], Findings]:
    findings = Findings()
    return list(starmap(store, store.calls(group.read_on_worker(findings), stem))), findings


def _read_ahead(settings: ShardSettings, part: str) -> Iterator[Documents]:
    """Read one of the sources quietly, before the reading that counts."""
    with log.quiet():
        yield from open_readers(settings)[part].batches(pass_over)
