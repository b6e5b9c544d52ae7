"""Write a spooled corpus as TFRecord shards and their other files, whole or not at all."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse

from textclf.corpus.relabelling import Relabelling
from textclf.datasets.chunks import Chunk, by_chunk, write_documents, write_unlabelled
from textclf.datasets.cleaning import relabelled
from textclf.datasets.manifest import Manifest, ShardFile, Split
from textclf.datasets.parts import TooFew, assign_parts
from textclf.datasets.settings import ShardSettings
from textclf.datasets.shards import DOCUMENTS, MANIFEST, TOKENIZER, UNLABELLED, VECTORS, Shards
from textclf.datasets.shuffling import INT32, Places, write_ids, write_shard
from textclf.datasets.split import PARTS, TRAIN
from textclf.datasets.spool import Spool
from textclf.datasets.summary import Summary, unseen_label_warnings
from textclf.datasets.vocabulary import choose_vocabulary, count_tokens, private_ids, sum_counts
from textclf.errors import DataError, StorageError
from textclf.scoring.scores import label_matrix
from textclf.system import arrow
from textclf.system.folders import entries, swapping, transfer, unfinished_files, workspace
from textclf.system.locks import claimed
from textclf.system.records import StoredFile
from textclf.system.storage import write_arrays
from textclf.text.near_copies import group_copies
from textclf.text.pretrained import Pretrained

_CHUNKS_A_TASK = 8
_SHUFFLE_STREAM = 1  # tells this use of the seed from the others
_SCRATCH = ".textclf-scratch"


def write_shards(
    spool: Spool,
    sources: Mapping[str, slice],
    relabelling: Relabelling,
    pretrained: Pretrained | None,
    settings: ShardSettings,
    fingerprint: str,
) -> Manifest:
    """Write every file into the spool's folder, and return their manifest.

    sources: the spool's rows that were read for the corpus and for each ready-made part
    """
    folder, max_tokens = spool.folder, settings.tokenizer.max_tokens
    names, labels = relabelled(spool, relabelling)
    if not labels[sources["train"]].nnz:
        raise DataError(
            f"{settings.data.path}: no document has a label. "
            "Name the labels' column with data.label_column=NAME."
        )

    all_names, with_parents = names, labels
    if relabelling.has_hierarchy:
        all_names, with_parents = relabelled(spool, relabelling.with_parents())
    numbered = labels @ label_matrix(([name] for name in names), all_names)[0]
    numbered.sort_indices()

    def label_counts(matrix: sparse.csr_array) -> dict[str, int]:
        return dict(zip(all_names, matrix.sum(axis=0).tolist(), strict=True))

    keys, signatures = spool.document_keys(), spool.signatures()
    is_suggested, full_lengths = spool.is_suggested(), spool.full_lengths()
    texts = np.unique(keys, return_inverse=True)[1]
    lengths = np.minimum(full_lengths, max_tokens)
    groups = _group_copies(keys, signatures, sources) if settings.rules.guards else texts
    split = partial(assign_parts, labels, is_suggested, spool.keys(), sources, settings)
    try:
        parts, notes = split(groups)
    except TooFew:  # Each label has one form of text, which new documents will have too.
        parts, notes = split(groups := texts)
    facts = {"split": parts, "key": keys, "suggested": is_suggested}
    facts |= {"group": groups, "signature": signatures}
    path, has_cells = folder / DOCUMENTS, bool(settings.data.feature_columns)
    tables = [spool.pool.submit(write_documents, spool.chunks, relabelling, facts, has_cells, path)]
    if spool.unlabelled:
        tables.append(
            spool.pool.submit(write_unlabelled, spool.unlabelled, has_cells, folder / UNLABELLED)
        )
    vocabulary_size = _write_tokenizer(spool, parts, pretrained, settings)
    order = _shuffled(sources, len(spool), settings.seed)
    part_rows = {PARTS[part]: order[parts[order] == part] for part in np.unique(parts)}
    places, unknown = _encode(spool, np.concatenate(list(part_rows.values())), lengths)
    shards = {}
    for name, rows in part_rows.items():
        count = min(len(rows), math.ceil(settings.count * len(rows) / len(part_rows["train"])))
        shards[name] = _start_shards(spool, name, np.array_split(rows, count), places, numbered)
    summary = Summary.of(
        names, labels, parts, texts, full_lengths, unknown, max_tokens, spool.unlabelled_count
    ).model_copy(update={"suggested": int(is_suggested.sum())})
    documents, *unlabelled = (table.result() for table in tables)
    other_files = [TOKENIZER, VECTORS] if pretrained else [TOKENIZER]
    return Manifest(
        fingerprint=fingerprint,
        settings=settings.absolute(),
        documents=len(spool),
        truncated=int((full_lengths > lengths).sum()),
        vocabulary_size=vocabulary_size,
        summary=summary,
        notes=[*notes, *summary.warnings(), *unseen_label_warnings(names, labels, parts)],
        labels=label_counts(with_parents),
        splits={
            name: Split(
                documents=len(rows),
                tokens=int(lengths[rows].sum()),
                longest=int(lengths[rows].max()),
                labels=label_counts(numbered[rows]),
                shards=[shard.result() for shard in shards[name]],
            )
            for name, rows in part_rows.items()
        },
        files=[documents, *(StoredFile.of(folder / name) for name in other_files), *unlabelled],
        pretrained=pretrained.model.source if pretrained and pretrained.model else None,
        relabelling=relabelling,
    )


def _group_copies(
    keys: np.ndarray, signatures: np.ndarray, sources: Mapping[str, slice]
) -> np.ndarray:
    """Number the groups of copies and near copies. A ready-made test part has its own."""
    end = sources["test"].start if "test" in sources else len(keys)
    spans = filter(lambda rows: rows.start < rows.stop, (slice(0, end), slice(end, len(keys))))
    return np.concatenate(
        [rows.start + group_copies(keys[rows], signatures[rows]) for rows in spans]
    )


def _shuffled(sources: Mapping[str, slice], documents: int, seed: int) -> np.ndarray:
    """Return all rows in random order. A ready-made test part has no say in that of the others."""
    rng = np.random.default_rng([seed, _SHUFFLE_STREAM])
    others = sources["test"].start if "test" in sources else documents
    return np.concatenate([rng.permutation(others), others + rng.permutation(documents - others)])


def _write_tokenizer(
    spool: Spool, parts: np.ndarray, pretrained: Pretrained | None, settings: ShardSettings
) -> int:
    """Choose the vocabulary from the training part, store it, and return its size."""
    calls = ((chunks, parts[rows] == TRAIN) for chunks, rows in _batches(spool))
    counts = sum_counts(spool.pool.map(_count, calls))
    vocabulary = choose_vocabulary(counts, settings)
    if pretrained:
        vocabulary, vectors = pretrained.vectors(vocabulary, settings.tokenizer.vocabulary_size)
        write_arrays(spool.folder / VECTORS, {"vectors": vectors})
    private = [] if spool.tokenizer.subwords else private_ids(vocabulary, counts)
    replace(spool.tokenizer, vocabulary=vocabulary, private=private).save(spool.folder / TOKENIZER)
    return len(vocabulary)


def _batches(spool: Spool) -> Iterator[tuple[list[Chunk], slice]]:
    """Yield the chunks of each task, with their rows."""
    size, first_row = min(math.ceil(len(spool.chunks) / spool.pool.size), _CHUNKS_A_TASK), 0
    for first in range(0, len(spool.chunks), size):
        chunks = spool.chunks[first : first + size]
        rows = slice(first_row, first_row + sum(chunk.size for chunk in chunks))
        yield chunks, rows
        first_row = rows.stop


def _count(chunks: list[Chunk], is_chosen: np.ndarray) -> arrow.Table:
    return count_tokens((chunk.tokens(), own) for chunk, own in by_chunk(chunks, is_chosen))


def _encode(spool: Spool, order: np.ndarray, lengths: np.ndarray) -> tuple[Places, np.ndarray]:
    """Write the files of ids. Return where each document is, and its count of unknown tokens.

    order: all rows, as the shards will have them one after the other
    """
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order))
    places = Places(np.empty_like(lengths), np.empty_like(order), lengths * INT32.itemsize)

    def calls() -> Iterator[tuple[Path, int, list[Chunk], np.ndarray]]:
        for number, (chunks, rows) in enumerate(_batches(spool)):
            own_order = np.argsort(ranks[rows])
            sizes = places.sizes[rows][own_order]
            places.files[rows] = number
            places.starts[rows][own_order] = np.cumsum(sizes) - sizes
            yield spool.folder, number, chunks, own_order

    return places, np.concatenate(list(spool.pool.map(write_ids, calls())))


def _start_shards(
    spool: Spool, part: str, shards: list[np.ndarray], places: Places, labels: sparse.csr_array
) -> list[Future[ShardFile]]:
    """Have the pool write one file for each array of rows in `shards`."""
    tasks = []
    for number, rows in enumerate(shards):
        path = spool.folder / f"{part}-{number:05}-of-{len(shards):05}.tfrecord"
        tasks.append(spool.pool.submit(write_shard, path, rows, places.of(rows), labels[rows]))
    return tasks


@contextmanager
def staging(folder: Path, shared: bool = False) -> Iterator[Path]:
    """Lock a shard folder, and yield a scratch folder from which to `publish` into it.

    shared: other machines must be able to reach the scratch folder
    """
    with claimed(folder), workspace(folder / _SCRATCH, shared) as scratch:
        yield scratch


def publish(scratch: Path, folder: Path, manifest: Manifest) -> Shards:
    """Replace a folder's shards with those in `scratch`, and leave all other files alone."""
    old, new = _our_files(folder), {stored.file for stored in manifest.all_files}
    if foreign := sorted(entries(folder) & (new - old)):
        raise StorageError(
            f"{folder / foreign[0]} was not written by textclf. "
            "Move it, or choose another shard.dir."
        )
    with swapping(folder, old | new, MANIFEST):
        for name in old - new:
            (folder / Path(name).name).unlink(missing_ok=True)
        transfer((scratch / name for name in new), scratch, folder)
        manifest.write(folder / MANIFEST)
    return Shards.open(folder)


def _our_files(folder: Path) -> set[str]:
    names = unfinished_files(folder)
    if (folder / MANIFEST).exists():
        names |= {stored.file for stored in Shards.open(folder).manifest.all_files}
    return names
