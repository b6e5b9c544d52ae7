"""fastText and a linear SVM, from a corpus's raw files to test scores. Nothing here is textclf's.

Run as a module, this reads the arguments of `main` from standard input, as JSON.
"""

import csv
import gzip
import json
import lzma
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

Scorer = Any  # from a list of texts to float[texts, labels]
Part = tuple[list[str], np.ndarray]  # texts, and bool[texts, labels]
_CORES = 2


def read(files: list[str]) -> Iterator[tuple[str, list[str]]]:
    """Yield the text and labels of each document of JSON Lines, fastText or 0/1 CSV files."""
    for name in files:
        opener: Any = {".xz": lzma.open, ".gz": gzip.open}.get(Path(name).suffix, open)
        with opener(name, "rt", encoding="utf-8") as lines:
            if name.endswith(".csv"):
                for row in csv.DictReader(lines):
                    yield row.pop("text"), [column for column in row if row[column] == "1"]
            for line in lines:
                if line.startswith("{"):
                    row = json.loads(line)
                    yield row["text"], row["labels"]
                else:
                    yield re.sub(r"__label__\S+", "", line), re.findall(r"__label__(\S+)", line)


def fit_fasttext(train: Part, valid: Part, **options: Any) -> Scorer:
    """Train with the one-vs-all loss, on lower-cased words."""
    import fasttext

    def cleaned(text: str) -> str:
        return " ".join(re.findall(r"\w+|[!?]", text.lower()))

    def written(part: Part, path: Path) -> str:
        texts, truth = part
        with path.open("w", encoding="utf-8") as file:
            for row in np.random.default_rng(0).permutation(len(texts)):
                tags = "".join(f"__label__{label} " for label in np.flatnonzero(truth[row]))
                file.write(f"{tags}{cleaned(texts[row])}\n")
        return str(path)

    with tempfile.TemporaryDirectory() as folder:
        if "autotuneDuration" in options:
            options["autotuneValidationFile"] = written(valid, Path(folder, "valid"))
            options["autotunePredictions"] = max(round(train[1].sum(axis=1).mean()), 1)
        model = fasttext.train_supervised(
            written(train, Path(folder, "train")), loss="ova", thread=_CORES, verbose=0, **options
        )

    def score(unseen: list[str]) -> np.ndarray:
        scores = np.zeros((len(unseen), train[1].shape[1]), np.float32)
        for row, text in zip(scores, unseen, strict=True):
            # In 0.9.2, `predict` on a list gives every label the first one's score.
            for value, tag in model.f.predict(f"{cleaned(text)}\n", 20, 0.0, "strict"):
                row[int(tag.removeprefix("__label__"))] = value
        return scores

    return score


def fit_svm(train: Part, valid: Part, ngrams: int, cost: float) -> Scorer:
    """Train scikit-learn's LinearSVC for each label, on TF-IDF."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    features = TfidfVectorizer(ngram_range=(1, ngrams), min_df=2, sublinear_tf=True)
    svms = OneVsRestClassifier(LinearSVC(C=cost), n_jobs=_CORES)
    return make_pipeline(features, svms).fit(*train).decision_function


def best_threshold(scores: np.ndarray, truth: np.ndarray) -> float:
    """Return the one threshold that gives the best micro-F1."""
    order = np.argsort(-scores.ravel())[: 5 * truth.sum()]
    f1 = np.cumsum(truth.ravel()[order]) / (np.arange(1, len(order) + 1) + truth.sum())
    return float(scores.ravel()[order[f1.argmax()]])


def main(files: list[str], parts: list[str], rival: str, options: dict[str, Any]) -> None:
    """Print the micro-F1 on the validation and test parts, as JSON."""
    documents = list(read(files))
    columns = {name: n for n, name in enumerate(sorted({x for _, own in documents for x in own}))}
    texts, truth = {}, {}
    for part in ("train", "valid", "test"):
        chosen = [pair for pair, name in zip(documents, parts, strict=True) if name == part]
        texts[part] = [text for text, _ in chosen]
        truth[part] = np.zeros((len(chosen), len(columns)), bool)
        for row, (_, labels) in zip(truth[part], chosen, strict=True):
            row[[columns[name] for name in labels]] = True
    learnt = truth["train"].any(axis=0)
    fit: Any = {"fastText": fit_fasttext, "LinearSVC": fit_svm}[rival]
    score = fit(*((texts[part], truth[part][:, learnt]) for part in ("train", "valid")), **options)
    scores = {part: score(texts[part]) for part in ("valid", "test")}
    threshold, f1 = best_threshold(scores["valid"], truth["valid"][:, learnt]), {}
    for part, values in scores.items():
        is_chosen = values >= threshold
        hits = (is_chosen & truth[part][:, learnt]).sum()
        f1[part] = float(2 * hits / (is_chosen.sum() + truth[part].sum()))
    print(json.dumps(f1))


if __name__ == "__main__":
    main(**json.load(sys.stdin))
