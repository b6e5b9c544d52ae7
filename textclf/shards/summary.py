"""What is in a corpus, and what its owner should know about it."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

RARE = 5  # A label with fewer training documents is seldom learnt.
_NULLS = ("NA", "N/A", "#N/A", "<NA>", "NULL", "null", "None", "nan", "NaN")


def summarise(
    names: list[str],
    labels: sparse.csr_array,
    parts: np.ndarray,
    texts: np.ndarray,
    lengths: np.ndarray,
    unknown: np.ndarray,
    max_tokens: int,
) -> dict[str, Any]:
    """parts, texts (equal where identical), lengths before cutting and unknown: int[documents]"""
    per_document = np.diff(labels.indptr)
    train, valid = (labels[parts == part].sum(axis=0) for part in (0, 1))
    first = np.unique(texts, return_index=True)[1][texts]
    later = np.flatnonzero(first != np.arange(len(texts)))
    differs = abs(labels[later] - labels[first[later]]).sum(axis=1) > 0
    spellings = defaultdict(list)
    for name in names:
        plain = unicodedata.normalize("NFKC", name).casefold()
        spellings[re.sub(r"[\s_]|(?<=\D)-(?=\D)|\.$", "", plain)].append(name)
    percentiles = np.percentile(lengths, [5, 50, 95, 99, 100], method="nearest").tolist()
    kept = np.minimum(lengths, max_tokens)
    return {
        "documents": len(parts),
        "tokens": dict(zip(("p5", "p50", "p95", "p99", "max"), percentiles, strict=True)),
        "truncated_share": float((lengths > max_tokens).mean()),
        "unknown_token_share": float(unknown[parts == 1].sum() / kept[parts == 1].sum()),
        "labels": len(names),
        "labels_per_document": float(per_document.mean()),
        "most_labels": int(per_document.max()),
        "documents_without_labels": int((per_document == 0).sum()),
        "rare_labels": [names[n] for n in np.flatnonzero(train < RARE)],
        "labels_absent_from_training": [names[n] for n in np.flatnonzero(train == 0)],
        "labels_absent_from_validation": [names[n] for n in np.flatnonzero(valid == 0)],
        "duplicates": len(later),
        "duplicates_with_other_labels": int(differs.sum()),
        "texts_in_several_parts": len(np.unique(texts[later[parts[later] != parts[first[later]]]])),
        "null_like_labels": [name for name in names if name in _NULLS],
        "similar_labels": [group for group in spellings.values() if len(group) > 1],
    }


def summary_rows(summary: Mapping[str, Any]) -> list[tuple[str, str]]:
    tokens = summary["tokens"]
    return [
        ("documents", f"{summary['documents']:,}"),
        ("tokens at 5%, 50%, 95%, 99%, most", ", ".join(map(str, tokens.values()))),
        ("documents cut", f"{summary['truncated_share']:.1%}"),
        ("unknown tokens in validation", f"{summary['unknown_token_share']:.1%}"),
        ("labels", f"{summary['labels']:,}"),
        ("labels a document, mean", f"{summary['labels_per_document']:.2f}"),
        ("labels a document, most", f"{summary['most_labels']:,}"),
        ("documents without a label", f"{summary['documents_without_labels']:,}"),
        (f"labels under {RARE} training documents", f"{len(summary['rare_labels']):,}"),
        ("labels absent from validation", f"{len(summary['labels_absent_from_validation']):,}"),
        ("duplicates", f"{summary['duplicates']:,}"),
        ("duplicates whose labels disagree", f"{summary['duplicates_with_other_labels']:,}"),
    ]


def advice(summary: Mapping[str, Any]) -> list[str]:
    """Return a warning, with what to do, for each thing that will hurt the model or its scores."""

    def some(key: str) -> str:
        found = summary[key]
        return f"{len(found):,} ({', '.join(map(repr, found[:5]))}{', …' * (len(found) > 5)})"

    warnings = {
        "truncated_share": summary["truncated_share"] > 0.05
        and f"{summary['truncated_share']:.0%} of the documents are cut. Raise "
        "tokenizer.max_tokens, or type tokenizer.keep=tail if their ends matter more.",
        "unknown_token_share": summary["unknown_token_share"] > 0.1
        and f"{summary['unknown_token_share']:.0%} of the validation tokens are unknown. Add "
        "documents, or try tokenizer.min_count=1 or a larger tokenizer.vocabulary_size.",
        "rare_labels": f"Labels with under {RARE} training documents: {some('rare_labels')}. "
        "They will seldom be predicted. Add examples, or merge them into broader labels.",
        "labels_absent_from_training": "Labels absent from training: "
        f"{some('labels_absent_from_training')}. They cannot be learnt. Add training examples.",
        "labels_absent_from_validation": "Labels absent from validation: "
        f"{some('labels_absent_from_validation')}. Each counts as 0 in macro scores. "
        "Add examples, or raise split.valid.",
        "duplicates_with_other_labels": f"{summary['duplicates_with_other_labels']:,} documents "
        "repeat an earlier text with other labels. Correct them, or type data.merge_rows=true to "
        "join their labels.",
        "texts_in_several_parts": f"{summary['texts_in_several_parts']:,} texts appear in more "
        "than one part, which flatters the scores. Remove them from all parts but one.",
        "null_like_labels": f"Labels that look like missing values: {some('null_like_labels')}. "
        "They count as labels. Empty those cells if they are none.",
        "similar_labels": f"Labels that differ only in case or spacing: {some('similar_labels')}. "
        "They count as different labels. Spell them alike if they are one.",
    }
    return [warning for key, warning in warnings.items() if summary[key] and warning]
