"""Write a spooled corpus as TFRecord shards and their other files, whole or not at all."""

from __future__ import annotations

import math
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import sparse

from textclf.corpus.relabelling import Relabelling
from textclf.corpus.spool import Spool
from textclf.datasets.intake import Corpus, Intake, StoredBatch, read_tokens
from textclf.datasets.manifest import Manifest, ShardFile, Split
from textclf.datasets.parts import TooFew, assign_parts
from textclf.datasets.settings import ShardSettings
from textclf.datasets.shards import DOCUMENTS, MANIFEST, TOKENIZER, UNLABELLED, VECTORS, Shards
from textclf.datasets.shuffling import INT32, Locations, write_ids, write_shard
from textclf.datasets.split import PARTS, TEST, TRAIN
from textclf.datasets.summary import Summary, unseen_label_warnings
from textclf.datasets.tables import write_documents, write_unlabelled
from textclf.datasets.vocabulary import choose_vocabulary, count_tokens, private_ids, sum_counts
from textclf.errors import DataError, StorageError
from textclf.scoring.scores import label_matrix
from textclf.system import arrow
from textclf.system.folders import entries, swapping, transfer, unfinished_files, workspace
from textclf.system.locks import claimed
from textclf.system.pool import Pool
from textclf.system.records import StoredFile
from textclf.system.storage import write_arrays
from textclf.text.columns import Strings, offsets_of
from textclf.text.near_copies import group_copies
from textclf.text.pretrained import Pretrained
from textclf.text.tokenizer import RESERVED, Tokenizer

_CHUNKS_A_TASK = 8
_SHUFFLE_STREAM = 1  # tells this use of the seed from the others
_SCRATCH = ".textclf-scratch"


def write_shards(
    intake: Intake,
    stored: StoredBatch,
    relabelling: Relabelling,
    pretrained: Pretrained | None,
    settings: ShardSettings,
) -> Manifest:
    """Write every file into the intake's folder, and return their manifest."""
    (corpus, unlabelled), folder, pool = stored, intake.folder, intake.pool
    names, labels = corpus.label_matrix(relabelling)
    if not labels[corpus.spans["train"]].nnz:
        raise DataError(
            f"{settings.data.path}: no document has a label. "
            "Name the labels' column with data.label_column=NAME."
        )

    all_names, with_parents = names, labels
    if relabelling.has_hierarchy:
        all_names, with_parents = corpus.label_matrix(relabelling.with_parents())
    numbered = labels @ label_matrix(([name] for name in names), all_names)[0]
    numbered.sort_indices()

    def label_counts(matrix: sparse.csr_array) -> dict[str, int]:
        return dict(zip(all_names, matrix.sum(axis=0).tolist(), strict=True))

    texts, max_tokens = (
        np.unique(corpus.keys, return_inverse=True)[1],
        settings.tokenizer.max_tokens,
    )
    lengths = np.minimum(corpus.full_lengths, max_tokens)
    groups = _group_copies(corpus) if settings.rules.guards else texts
    try:
        parts, notes = assign_parts(corpus, labels, groups, settings)
    except TooFew:  # Each label has one form of text, which new documents will have too.
        parts, notes = assign_parts(corpus, labels, groups := texts, settings)
    facts = {"split": parts, "key": corpus.keys, "suggested": corpus.is_suggested}
    facts |= {"group": groups, "signature": corpus.signatures}
    final_labels = relabelling.map(corpus.labels)
    tables = [pool.submit(write_documents, corpus.spool, final_labels, facts, folder / DOCUMENTS)]
    if unlabelled:
        tables.append(pool.submit(write_unlabelled, unlabelled, folder / UNLABELLED))
    vocabulary_size = _write_tokenizer(intake, corpus.spool[parts == TRAIN], pretrained, settings)
    order = _shuffle(corpus, settings.seed)
    part_rows = {PARTS[part]: order[parts[order] == part] for part in np.unique(parts)}
    where, unknown = _encode(intake, corpus.spool, np.concatenate([*part_rows.values()]), lengths)
    shards: dict[str, list[Future[ShardFile]]] = {name: [] for name in part_rows}
    for name, rows in part_rows.items():
        count = min(len(rows), math.ceil(settings.count * len(rows) / len(part_rows["train"])))
        for number, own in enumerate(np.array_split(rows, count)):
            path = folder / f"{name}-{number:05}-of-{count:05}.tfrecord"
            shards[name].append(pool.submit(write_shard, path, own, where[own], numbered[own]))
    by_model = sum(int(own.is_model_labelled.sum()) for own in unlabelled.batches())
    summary = Summary.of(
        names, labels, parts, texts, corpus.full_lengths, unknown, max_tokens, len(unlabelled)
    ).model_copy(update={"suggested": int(corpus.is_suggested.sum()), "model_labelled": by_model})
    documents, *others = (table.result() for table in tables)
    other_files = [TOKENIZER, VECTORS] if pretrained else [TOKENIZER]
    return Manifest(
        fingerprint="",
        settings=settings.absolute(),
        documents=len(corpus),
        truncated=int((corpus.full_lengths > lengths).sum()),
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
        files=[documents, *(StoredFile.of(folder / name) for name in other_files), *others],
        pretrained=pretrained.model.source if pretrained and pretrained.model else None,
        relabelling=relabelling,
    )


def _group_copies(corpus: Corpus) -> np.ndarray:
    """Number the groups of copies and near copies. A ready-made test part has its own."""
    end, keys, signatures = int((corpus.sources != TEST).sum()), corpus.keys, corpus.signatures
    spans = filter(lambda rows: rows.start < rows.stop, (slice(0, end), slice(end, len(keys))))
    return np.concatenate(
        [rows.start + group_copies(keys[rows], signatures[rows]) for rows in spans]
    )


def _shuffle(corpus: Corpus, seed: int) -> np.ndarray:
    """Return all rows in random order. A ready-made test part has no say in that of the others."""
    rng, others = np.random.default_rng([seed, _SHUFFLE_STREAM]), (corpus.sources != TEST).sum()
    return np.concatenate([rng.permutation(others), others + rng.permutation(len(corpus) - others)])


def _write_tokenizer(
    intake: Intake, train: Spool, pretrained: Pretrained | None, settings: ShardSettings
) -> int:
    """Choose the vocabulary from the training part, store it, and return its size."""
    counts = sum_counts(intake.pool.map(_count_tokens, zip(_tasks(train, intake.pool))))
    vocabulary, tokenizer = choose_vocabulary(counts, settings), intake.tokenizer
    if pretrained:
        vocabulary, vectors = pretrained.vectors(vocabulary, settings.tokenizer.vocabulary_size)
        write_arrays(intake.folder / VECTORS, {"vectors": vectors})
    private = [] if tokenizer.subwords else private_ids(vocabulary, counts)
    replace(tokenizer, vocabulary=vocabulary, private=private).save(intake.folder / TOKENIZER)
    return len(vocabulary)


def _count_tokens(spool: Spool) -> arrow.Table:
    return count_tokens(map(read_tokens, spool.chunks))


def _tasks(spool: Spool, pool: Pool) -> list[Spool]:
    """Divide the chunks among the workers."""
    chunks, size = spool.chunks, min(math.ceil(len(spool.chunks) / pool.size), _CHUNKS_A_TASK)
    return [Spool(chunks[first : first + size]) for first in range(0, len(chunks), size)]


def _encode(
    intake: Intake, spool: Spool, order: np.ndarray, lengths: np.ndarray
) -> tuple[Locations, np.ndarray]:
    """Write the files of ids. Return where each document is, and its count of unknown tokens.

    order: all rows, as the shards will have them one after the other
    """
    ranks, rows, calls = np.argsort(order), slice(0, 0), []
    where = Locations(np.empty_like(lengths), np.empty_like(order), lengths * INT32.itemsize)
    vocabulary = Strings.of(Tokenizer.load(intake.folder / TOKENIZER).vocabulary[len(RESERVED) :])
    for number, task in enumerate(_tasks(spool, intake.pool)):
        rows = slice(rows.stop, rows.stop + len(task))
        own_order = np.argsort(ranks[rows])
        where.files[rows] = number
        where.starts[rows][own_order] = offsets_of(where.sizes[rows][own_order])[:-1]
        calls.append((intake.folder, number, task, vocabulary, own_order))
    return where, np.concatenate(list(intake.pool.map(write_ids, calls)))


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
