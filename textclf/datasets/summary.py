"""What is in a corpus, and what its owner should know about it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
from scipy import sparse

from textclf.corpus.cells import is_null_word
from textclf.corpus.labels import label_key
from textclf.datasets.split import TEST, TRAIN, VALID
from textclf.scoring.scores import FEW_LABELS, KEPT_LABELS, LONG_TAIL, labels_to_keep
from textclf.system.records import Record

_RARE = 5  # A label with fewer training documents is seldom learnt.

_MANY_CUT = 0.05  # of the documents
_MANY_UNKNOWN = 0.1  # of the validation tokens
_NAMES_SHOWN = 5
ONLY_IN_TEST = "Labels found only in the test part"
_PERCENTILES = {"p5": 5, "p50": 50, "p95": 95, "p99": 99, "max": 100}


class Summary(Record):
    """Figures about a corpus after its split."""

    documents: int
    tokens: dict[str, int]  # in a document, by percentile
    truncated_share: float
    unknown_token_share: float  # in validation
    labels: int
    labels_per_document: float
    most_labels: int
    documents_without_labels: int
    rare_labels: list[str]
    labels_absent_from_training: list[str]
    labels_absent_from_validation: list[str]
    duplicates: int
    duplicates_with_other_labels: int
    null_like_labels: list[str]
    similar_labels: list[list[str]]
    unlabelled: int = 0  # documents that were set aside, and count nowhere else
    model_labelled: int = 0  # of those, the ones that a language model has labelled
    suggested: int = 0  # documents that `suggest` chose, which are not held out
    is_single_label: bool = False  # Each document outside the test part has one of several labels.
    labels_on_every_document: list[str] = []  # noqa: RUF012
    kept_labels: int = KEPT_LABELS  # of a document's best, where the labels are too many to hold
    documents_over_kept: int = 0  # that have more labels than that

    @classmethod
    def of(
        cls,
        names: list[str],
        labels: sparse.csr_array,
        parts: np.ndarray,
        texts: np.ndarray,
        lengths: np.ndarray,
        unknown: np.ndarray,
        max_tokens: int,
        unlabelled: int,
    ) -> Self:
        """Count what a corpus holds.

        labels: 0/1 [documents, labels], whose columns have the `names`
        parts: int[documents], each TRAIN, VALID or TEST
        texts: int[documents], equal where texts are identical
        lengths, unknown: int[documents], the tokens before cutting and those that are unknown
        """

        def named(is_chosen: np.ndarray) -> list[str]:
            return [names[label] for label in np.flatnonzero(is_chosen)]

        per_document = np.diff(labels.indptr)
        train, valid = (labels[parts == part].sum(axis=0) for part in (TRAIN, VALID))
        is_learnt = train + valid > 0
        originals = np.unique(texts, return_index=True)[1][texts]
        repeats = np.flatnonzero(originals != np.arange(len(texts)))
        disagrees = abs(labels[repeats] - labels[originals[repeats]]).sum(axis=1) > 0
        percentiles = np.percentile(lengths, list(_PERCENTILES.values()), method="nearest")
        kept = np.minimum(lengths, max_tokens)
        kept_labels = labels_to_keep(per_document[parts != TEST])
        return cls(
            documents=len(parts),
            tokens=dict(zip(_PERCENTILES, percentiles.tolist(), strict=True)),
            truncated_share=float((lengths > max_tokens).mean()),
            unknown_token_share=float(unknown[parts == VALID].sum() / kept[parts == VALID].sum()),
            labels=len(names),
            labels_per_document=float(per_document.mean()),
            most_labels=int(per_document.max()),
            documents_without_labels=int((per_document == 0).sum()),
            rare_labels=named(is_learnt & (train < _RARE)),
            labels_absent_from_training=named(is_learnt & (train == 0)),
            labels_absent_from_validation=named(is_learnt & (valid == 0)),
            duplicates=len(repeats),
            duplicates_with_other_labels=int(disagrees.sum()),
            null_like_labels=[name for name in names if is_null_word(name)]
            if per_document.max() < 2
            else [],
            similar_labels=_similar(names),
            unlabelled=unlabelled,
            is_single_label=bool((per_document[parts != TEST] == 1).all() and is_learnt.sum() > 1),
            labels_on_every_document=named(labels.sum(axis=0) == len(parts)),
            kept_labels=kept_labels,
            documents_over_kept=int((per_document > kept_labels).sum()) * (len(names) > FEW_LABELS),
        )

    def table(self, with_tokenizer: bool = True) -> list[tuple[str, str]]:
        """Return the figures with their titles. Only the LSTM depends on the tokenizer's."""
        of_tokenizer = [
            ("documents over tokenizer.max_tokens", f"{self.truncated_share:.1%}"),
            ("validation tokens outside the vocabulary", f"{self.unknown_token_share:.1%}"),
        ]
        return [
            ("documents", f"{self.documents:,}"),
            ("unlabelled documents, set aside", f"{self.unlabelled:,}"),
            ("tokens at 5%, 50%, 95%, 99%, most", ", ".join(map(str, self.tokens.values()))),
            *(of_tokenizer if with_tokenizer else ()),
            ("labels", f"{self.labels:,}"),
            ("labels a document, mean", f"{self.labels_per_document:.2f}"),
            ("labels a document, most", f"{self.most_labels:,}"),
            ("documents without a label", f"{self.documents_without_labels:,}"),
            (f"labels under {_RARE} training documents", f"{len(self.rare_labels):,}"),
            ("labels absent from validation", f"{len(self.labels_absent_from_validation):,}"),
            ("duplicates", f"{self.duplicates:,}"),
            ("duplicates whose labels disagree", f"{self.duplicates_with_other_labels:,}"),
        ]

    def remarks(self) -> Iterator[str]:
        """Yield what a run's summary should say of its corpus."""
        if self.is_single_label:
            yield (
                "Every document has exactly one label, so the model chooses exactly one, unless a "
                "threshold or a precision is asked for."
            )
        if self.unlabelled:
            yield f"{self.unlabelled:,} unlabelled documents were set aside, and are in no score."

    def token_warnings(self, reads_whole_texts: bool) -> Iterator[str]:
        """Yield what will hurt a model that reads the shards' tokens, with what to do."""
        if reads_whole_texts and self.truncated_share > _MANY_CUT:
            yield (
                f"{self.truncated_share:.0%} of the documents are cut for the network. Raise "
                "tokenizer.max_tokens, or type tokenizer.keep=tail if their ends matter more."
            )
        if self.unknown_token_share > _MANY_UNKNOWN:
            yield (
                f"{self.unknown_token_share:.0%} of the validation tokens are unknown. Add "
                "documents, or try tokenizer.min_count=2 or a larger tokenizer.vocabulary_size."
            )

    def warnings(self) -> Iterator[str]:
        """Yield each thing that will hurt any model or its scores, with what to do."""
        if self.labels > LONG_TAIL and self.rare_labels:
            yield (
                f"Of {self.labels:,} labels, {len(self.rare_labels):,} have under {_RARE} training "
                f"documents and {len(self.labels_absent_from_validation):,} are absent from "
                "validation. That is normal for a long tail, and lowers macro scores."
            )
        else:
            yield from self._scarce_label_warnings()
        yield from self._other_warnings()

    def _scarce_label_warnings(self) -> Iterator[str]:
        if self.rare_labels:
            yield (
                f"Labels with under {_RARE} training documents: {_counted(self.rare_labels)}. "
                "They will seldom be predicted. Add examples, merge them with labels.map=FILE, "
                "or drop them with labels.min_count=N."
            )
        if self.labels_absent_from_training:
            yield (
                f"Labels absent from training: {_counted(self.labels_absent_from_training)}. "
                "They cannot be learnt. Add training examples."
            )
        if self.labels_absent_from_validation:
            yield (
                f"Labels absent from validation: {_counted(self.labels_absent_from_validation)}. "
                "Each counts as 0 in macro scores. Add examples, or raise split.valid."
            )

    def _other_warnings(self) -> Iterator[str]:
        if self.duplicates_with_other_labels:
            yield (
                f"{self.duplicates_with_other_labels:,} documents repeat an earlier text with "
                "other labels. Correct them, or type data.merge_rows=true to join their labels."
            )
        if self.documents_over_kept:
            yield (
                f"{self.documents_over_kept:,} documents have far more labels than the others. "
                f"Only a document's best {self.kept_labels:,} are scored, so expect some of theirs "
                "to be missed."
            )
        if self.labels_on_every_document:
            yield (
                f"Labels that every document has: {_counted(self.labels_on_every_document)}. They "
                "tell nothing apart, and flatter the scores. Drop them with labels.map=FILE, or "
                "name the labels' columns with data.label_column."
            )
        if self.null_like_labels:
            yield (
                f"Labels that look like missing values: {_counted(self.null_like_labels)}. "
                "They count as labels. Empty those cells if they are none."
            )
        if self.similar_labels:
            yield (
                f"Labels that differ only in case or spacing: {_counted(self.similar_labels)}. "
                "They count as different labels. If they are one, merge them with labels.map=FILE."
            )


def unseen_label_warnings(
    names: list[str], labels: sparse.csr_array, parts: np.ndarray
) -> Iterator[str]:
    """Yield a warning if the test part has labels of its own. Arguments are as in `Summary.of`."""
    unseen = [names[n] for n in np.flatnonzero(labels[parts != TEST].sum(axis=0) == 0)]
    if unseen and len(names) <= LONG_TAIL:
        yield (
            f"{ONLY_IN_TEST}: {_counted(unseen)}. A model will not have them, "
            "so they count as misses in its test scores. Add training examples."
        )


def _similar(names: list[str]) -> list[list[str]]:
    spellings = defaultdict(list)
    for name in names:
        spellings[label_key(name)].append(name)
    return [group for group in spellings.values() if len(group) > 1]


def _counted(names: Sequence[object]) -> str:
    shown = [repr(name) for name in names[:_NAMES_SHOWN]]
    if len(names) > _NAMES_SHOWN:
        shown.append("…")
    return f"{len(names):,} ({', '.join(shown)})"
