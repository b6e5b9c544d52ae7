"""Training as a scikit-learn estimator."""

import os
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from traceback import walk_stack
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from textclf.api.loading import load, plain_values
from textclf.api.targets import LabelLists, are_label_lists, read_targets
from textclf.cli.composing import recipe_keys
from textclf.cli.terminal import Terminal
from textclf.config import Config, as_list, make_config
from textclf.corpus.documents import Documents
from textclf.corpus.labels import label_key
from textclf.corpus.layout import Layout
from textclf.corpus.side_tables import spell_as_known
from textclf.datasets.building import shard_documents
from textclf.errors import ArgumentError, ConfigError, StorageError
from textclf.jobs.train import train_here
from textclf.model.classifier import Classifier
from textclf.model.inputs import Inputs, as_documents, collect, column_names, text_columns
from textclf.runs.run import METRICS
from textclf.scoring.scores import label_matrix
from textclf.system import log
from textclf.system.folders import entries, remove, replacing_folder
from textclf.system.storage import user_path
from textclf.text.columns import Coded

_KEYS = {
    "epochs": "train.epochs",
    "batch_size": "train.batch_size",
    "learning_rate": "train.learning_rate",
    "embedding_size": "model.embedding_size",
    "units": "model.units",
    "dropout": "model.dropout",
    "max_tokens": "tokenizer.max_tokens",
    "goal": "threshold.goal",
    "seed": "seed",
    "device": "device",
    "threads": "threads",
}
_COLUMN_KEYS = ("data.text_column", "data.feature_columns")


class TextClassifier(ClassifierMixin, BaseEstimator):
    """Classification of raw texts. A parameter left at None is the recipe's to choose.

    model: the recipe, such as "auto", "pretrained" or "lstm"
    settings: any other keys of the train command, as in {"split.valid": 0.1}
    verbose: print what the train command prints
    """

    __module__ = "textclf"  # so that a pickle names the public place, which never moves
    threads: int | None = None  # This and the next are lacking in the pickles of earlier releases.
    _is_single = False

    def __init__(
        self,
        model: str = "auto",
        *,
        epochs: int | None = None,
        batch_size: int | None = None,
        learning_rate: float | None = None,
        embedding_size: int | None = None,
        units: int | None = None,
        dropout: float | None = None,
        max_tokens: int | None = None,
        goal: str | None = None,
        seed: int | None = None,
        device: str | None = None,
        threads: int | None = None,
        settings: Mapping[str, Any] | None = None,
        verbose: bool = False,
    ) -> None:
        self.model = model
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.embedding_size = embedding_size
        self.units = units
        self.dropout = dropout
        self.max_tokens = max_tokens
        self.goal = goal
        self.seed = seed
        self.device = device
        self.threads = threads
        self.settings = settings
        self.verbose = verbose

    def fit(self, X: Inputs, y: Any) -> Self:
        """Train on texts or a data frame. Each row of `y` is a class, a list, or 0s and 1s."""
        X = collect(X)
        layout = self._layout(X)
        batches = as_documents(X, *((layout.text, [*layout.features]) if layout else ()))
        documents = Documents.concat([Documents.of([]), *batches])
        classes, _, rows, is_matrix, is_single = targets = read_targets(y)
        if len(rows) != len(documents):
            raise ArgumentError(
                f"X has {len(documents):,} texts and y {len(rows):,} rows. Pair them."
            )
        if is_single and len(classes) < 2:
            raise ArgumentError("y has only one class. Pass texts of at least two.")
        with (
            tempfile.TemporaryDirectory(prefix="textclf-") as home,
            log.reporting_to(Terminal() if self.verbose else log.Reporter()),
        ):
            config = self._config(Path(home))
            labelled = replace(documents, labels=Coded.of(map(tuple, rows)))
            finished = train_here(config, partial(shard_documents, labelled, layout))
            run, self.metrics_ = finished.folder, finished.metrics().to_stored()
            remove(finished.checkpoints.folder)
            files = (path for path in run.rglob("*") if path.is_file())
            self._files = {str(path.relative_to(run)): path.read_bytes() for path in files}
            self._opened: Classifier | None = self._open(run)
        self.classes_, self._names, *_ = targets.with_labels(self._opened.labels)
        self._is_matrix, self._is_single = is_matrix, is_single
        return self

    def predict_proba(self, X: Inputs) -> np.ndarray:
        """Return float[texts, classes]. A class that no text in `fit` had scores 0."""
        learnt, numbers = self._classifier().predict_proba(X), self._columns()
        scores = np.zeros((len(learnt), len(self._names)), np.float32)
        scores[:, numbers[numbers >= 0]] = learnt[:, numbers >= 0]
        if not self._is_single:
            return scores
        return scores / scores.sum(axis=1, keepdims=True, dtype=np.float64)

    def predict(self, X: Inputs) -> Any:
        """Return labels in the form that `fit` was given: classes, lists, or a 0/1 matrix."""
        predicted = self._chosen(X)
        if self._is_single:
            numbers = {name: number for number, name in enumerate(self._names)}
            return self.classes_[[numbers[name] for [name] in predicted]]
        if self._is_matrix:
            return label_matrix(predicted, self._names)[0].toarray()
        classes = dict(zip(self._names, self.classes_.tolist(), strict=True))
        return LabelLists([classes[name] for name in names] for names in predicted)

    def score(self, X: Inputs, y: Any, sample_weight: Any = None) -> float:
        """Return the micro-F1, which for one class a text is the accuracy."""
        predicted = self._chosen(X)
        _, names, rows, is_matrix, _ = read_targets(y)
        if len(rows) != len(predicted) or (is_matrix and len(names) != len(self._names)):
            raise ArgumentError(
                "y must have a row for each text, and the columns that fit was given."
            )
        by_position = is_matrix and set(names) != set(self._names)  # A DataFrame's have names.
        known, by_key = set(self._names), {label_key(name): name for name in self._names}
        spelt = [spell_as_known(name, known, by_key) for name in names]
        in_model = dict(zip(names, self._names if by_position else spelt, strict=True))
        counts = []
        for row, chosen in zip(rows, predicted, strict=True):
            true = {in_model[name] for name in row}
            counts.append((2 * len(true.intersection(chosen)), len(true) + len(chosen)))
        twice_the_hits, total = np.average(counts, axis=0, weights=sample_weight)
        return float(twice_the_hits / total) if total else 0.0

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the run folder, with its report, for `textclf.load` and the commands."""
        check_is_fitted(self)
        target = user_path(os.fspath(folder))
        if target.is_file() or entries(target):
            raise StorageError(f"{target} is not empty, and will not be overwritten. Name another.")
        with replacing_folder(target, METRICS) as scratch:
            for name, content in self._files.items():
                (scratch / name).parent.mkdir(parents=True, exist_ok=True)
                (scratch / name).write_bytes(content)

    def _layout(self, X: Inputs) -> Layout | None:
        """Say which columns of a data frame are read."""
        known, features = (as_list((self.settings or {}).get(key)) for key in _COLUMN_KEYS)
        if not ((names := column_names(X)) or known or features):
            return None
        text = text_columns(names, known, features) if names else known or ["text"]
        return Layout([*map(str, text)], [], False, None, 0, features={n: n for n in features})

    def _chosen(self, X: Inputs) -> list[list[str]]:
        """Return each text's labels. Of exclusive classes it gets one, whatever the rule."""
        classifier = self._classifier()
        if self._is_single and not classifier.model.rule.structure.is_single:
            return classifier.predict(X, top_k=1)
        return classifier.predict(X)

    def _config(self, home: Path) -> Config:
        named = {key: getattr(self, name) for name, key in _KEYS.items()}
        keys = {**(self.settings or {}), **{k: v for k, v in named.items() if v is not None}}
        for key in keys:
            if key in ("labels.map", "labels.hierarchy"):
                raise ConfigError(f"{key} would change the classes. Apply it to y yourself.")
            is_for_files = key.startswith(("data.", "ray.")) and key not in _COLUMN_KEYS
            if is_for_files or key in ("run", "shard.dir", "split.column"):
                raise ConfigError(f"{key} is for files. Leave it out, or use the train command.")
        keys = plain_values(keys)
        places = {
            "data.path": "X",
            "shard.dir": str(home / "shards"),
            "run": str(home / "TextClassifier"),
        }
        return make_config(keys | places, recipe_keys(self.model))

    def _classifier(self) -> Classifier:
        check_is_fitted(self)
        if self._opened is None or (self.threads and self.threads != self._opened.model.cores):
            with tempfile.TemporaryDirectory(prefix="textclf-") as home:
                self.save(Path(home, "run"))
                self._opened = self._open(Path(home, "run"))
        return self._opened

    def _open(self, run: Path) -> Classifier:
        return load(run, device=self.device or "auto", threads=self.threads)

    def _columns(self) -> np.ndarray:
        """Return each label's place among the classes, or -1 if a matrix had no column for it."""
        numbers = {name: number for number, name in enumerate(self._names)}
        return np.array([numbers.get(name, -1) for name in self._classifier().labels])

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_opened": None}

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = True
        tags.input_tags.two_d_array = False
        tags.classifier_tags.multi_label = tags.target_tags.multi_output = True
        # scikit-learn refuses label lists as a classifier's y, and takes two classes for one
        # binary target. Where either would happen, it is not told that this is a classifier.
        is_fitted = self.__sklearn_is_fitted__()
        is_usual = not is_fitted or self._is_single or (self._is_matrix and len(self.classes_) > 2)
        if not is_usual or _is_splitting_label_lists():
            tags.estimator_type = None
        return tags


def _is_splitting_label_lists() -> bool:
    """Tell whether scikit-learn's model selection asks for the tags, with label lists as its `y`.

    Searches, votes and calibration need an unfitted estimator to be a classifier, and the choice
    of folds needs it not to be one for label lists. Tags are asked for without `y`, so the callers'
    own is looked at.
    """
    for frame, _ in walk_stack(None):
        is_selection = frame.f_globals.get("__name__", "").startswith("sklearn.model_selection")
        if is_selection and (y := frame.f_locals.get("y")) is not None:
            return are_label_lists(y)
    return False
