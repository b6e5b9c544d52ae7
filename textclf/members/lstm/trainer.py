"""The network's trainer, with the settings that suit a corpus. It imports TensorFlow late."""

import math
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from textclf.config import Config, Keys
from textclf.errors import require
from textclf.members.base import Between, CorpusSize, Fitted, SearchSpace, Workplace, key
from textclf.members.lstm.settings import NetworkSettings, cpu_kernel, native_precision, uses_card
from textclf.members.lstm.weights import ATTENTION_CELLS
from textclf.system.cards import listed_cards
from textclf.system.cluster import Launcher, Workers

if TYPE_CHECKING:
    from textclf.datasets.dataset import Dataset

_BATCH_SIZES = ((20_000, 128), (8000, 64), (0, 32))  # from so many documents, this size
# The reference network has only its last state to go by, and takes longer to learn.
_REFERENCE_STEPS, _REFERENCE_PATIENCE_STEPS, _FEWEST_REFERENCE_EPOCHS = 2500, 750, 3
_STEPS = 1300  # about where the network stops gaining on a corpus of under 100,000 documents
_TOKENS = 15_000_000  # to read in all, unless the fewest epochs take more
# Beside the baseline, which reads the rest: the tokens to read in all, and the fewest of a text.
_EXCERPT_TOKENS, _MOST_EXCERPT_TOKENS, _SHORTEST_EXCERPT = 4_000_000, 10_000_000, 32
_MANY_EXCERPTS, _WIDE_BATCHES = 100_000, {"train.batch_size": 256}  # whose steps cost less in all
_BIDIRECTIONAL_TOKENS = _TOKENS / 4
_FEWEST_EPOCHS, _MOST_EPOCHS = 2, 20
_PATIENCE_EPOCHS, _PATIENCE_STEPS = 3, 300  # whichever is longer
_FEW_DOCUMENTS = 1000  # With fewer, a network that starts from nothing is seldom kept.
_MANY_TOKENS = (
    10_000_000  # in an epoch, past which neither heavy dropout nor attention adds anything
)
# Below either count, a network that starts from nothing adds too little to the linear member.
_FEWEST_DOCUMENTS, _FEWEST_DOCUMENTS_A_LABEL = 5000, 50
_FEWEST_BESIDE_ENCODER = 2000
_SMALL_SHAPE = {"model.units": 64, "model.embedding_size": 128}  # adds as much in half the time
_MOST_TOKENS_IN_MEMORY = 100_000_000
_MOST_ATTENDED_LABELS = 1000  # Attention costs time and memory for each token and label.
_LIGHT_REGULARISATION = {
    "train.rare_label_weight": 0.0,
    "model.dropout": 0.1,
    "model.embedding_dropout": 0.0,
}
_HEAVY_REGULARISATION = {
    "train.rare_label_weight": 0.2,
    "model.dropout": 0.3,
    "model.embedding_dropout": 0.2,
}


@dataclass(frozen=True)
class LSTMTrainer(NetworkSettings):
    """Trains the network from the TFRecord shards, on one device or many."""

    reads_tokens = True
    has_baseline: bool = key("model.baseline")
    members: Sequence[str] = key("model.members")

    def check(self, typed: Keys) -> None:
        """Refuse an install without TensorFlow, and device=gpu without a usable GPU."""
        require("tensorflow")
        if self.device == "gpu":
            uses_card(self)

    def get_ready(self) -> None:
        """Have the native kernel compiled meanwhile, if this machine has not done that yet."""
        has_card = self.device != "cpu" and self.kernel != "native" and listed_cards()
        if cpu_kernel(self) == "native" and not has_card:
            from textclf.native.cache import compile_in_background, is_cached

            package = "textclf.members.lstm.native"
            for program in ("add_gradients", "predict"):
                if not is_cached(package, program):
                    compile_in_background(package, native_precision(self), program)

    def choose_schedule(self, size: CorpusSize, typed: Keys) -> Keys:
        """Choose the batch size, and the epochs and patience that give enough steps with it."""
        steps = _steps_an_epoch(size, typed)
        epochs = min(round(_REFERENCE_STEPS / steps), _MOST_EPOCHS)
        return {
            "train.batch_size": _batch_size(size),
            "train.epochs": max(epochs, _FEWEST_REFERENCE_EPOCHS),
            "train.patience": max(_PATIENCE_EPOCHS, math.ceil(_REFERENCE_PATIENCE_STEPS / steps)),
        }

    def choose_keys(self, size: CorpusSize, typed: Keys) -> Keys:
        """Choose the shape, the pooling and the regularisation, and the epochs that those need."""
        if not self.has_baseline or "model.max_tokens" in typed:
            return _suited_keys(size, typed, self.max_batch_tokens)
        return _excerpt_keys(size, typed, self.max_batch_tokens)

    def obstacle(self, size: CorpusSize, typed: Keys) -> str | None:
        """Leave it out of the default recipe where the blend would not keep it."""
        own = self.keys().keys() - {"seed", *self.hardware.keys(), "model.name"}
        is_asked_for = size.is_continued or size.is_demo or own & typed.keys()
        needed = max(_FEWEST_DOCUMENTS, _FEWEST_DOCUMENTS_A_LABEL * size.labels)
        if size.has_vectors:  # An encoder knows all that pretrained vectors do.
            needed = _FEWEST_BESIDE_ENCODER if "sentences" in self.members else 0
        if not (self.adapts and self.has_baseline) or is_asked_for or size.documents >= needed:
            return None
        others = ",".join(dict.fromkeys(["network", *self.members]))
        return (
            f"With {size.labels:,} labels, it seldom helps below {needed:,} training documents. "
            f"To try it, type 'model.members=[{others}]'."
        )

    def search_space(self) -> SearchSpace:
        """Vary the rate, the length of training, the regularisation and the shape."""
        half = max(self.epochs // 2, 1)
        return {
            "train.learning_rate": Between(1e-3, 2e-2, is_logarithmic=True),
            "train.epochs": sorted({half, self.epochs, self.epochs + half}),
            "train.rare_label_weight": Between(0.0, 0.5),
            "model.dropout": Between(0.0, 0.6),
            "model.word_dropout": Between(0.0, 0.4),
            "model.embedding_dropout": Between(0.0, 0.5),
            "model.units": sorted({64, 128, 256, self.units}),
            "model.bidirectional": (False, True),
        }

    def fit(self, train: "Dataset", valid: "Dataset", place: Workplace) -> Fitted:
        """Go through the epochs, here or on several workers, and return the best one's network."""
        with place.monitor.stopwatch.stage("start-up"):
            from textclf.members.lstm import fitting, workers

        if place.cluster:
            return workers.fit_on_ray(self, train, valid, place, place.cluster)
        if place.workers:
            workers.call_followers(self, train, place.workers)
        return fitting.fit(self, train, valid, place)

    def connect(self, launcher: Launcher) -> AbstractContextManager[Workers]:
        """Join the other workers through tf.distribute."""
        from textclf.members.lstm.workers import connect

        return connect(self, launcher)

    def follow(self, config: Config, workers: Workers) -> None:
        """Train beside the chief."""
        from textclf.members.lstm.workers import follow_chief

        follow_chief(self, config, workers)


def _batch_size(size: CorpusSize) -> int:
    return next(batch for least, batch in _BATCH_SIZES if size.documents >= least)


def _steps_an_epoch(size: CorpusSize, given: Keys) -> int:
    return math.ceil(size.documents / given.get("train.batch_size", _batch_size(size)))


def _excerpt_keys(size: CorpusSize, given: Keys, max_batch_tokens: int) -> Keys:
    """Return `_suited_keys`, for no more of each text than is worth reading beside the baseline."""
    keys = _suited_keys(size, given, max_batch_tokens)
    reads = size.documents * given.get("train.epochs", keys["train.epochs"])
    excerpt = max(_EXCERPT_TOKENS // reads, _SHORTEST_EXCERPT)
    if excerpt * size.documents >= size.tokens:
        return keys
    if reads * excerpt > _MOST_EXCERPT_TOKENS:
        keys = {**keys, "train.epochs": max(_MOST_EXCERPT_TOKENS // (size.documents * excerpt), 1)}
    if size.documents >= _MANY_EXCERPTS and "train.batch_size" not in given:
        keys = {**keys, **_WIDE_BATCHES}
    return {**keys, "model.max_tokens": excerpt}


def _suited_keys(size: CorpusSize, given: Keys, max_batch_tokens: int) -> Keys:
    """Return values that suit the corpus, and that go with the keys that are given already.

    On validation data, attention beat mean pooling, most of all with many labels. Extra weight on
    rare labels raised macro-F1 at almost no cost. A second direction added a little at twice the
    time, and averaging the weights over the last steps added nothing.
    """
    steps = _steps_an_epoch(size, given)
    epochs = max(min(round(_STEPS / steps), _TOKENS // size.tokens, _MOST_EPOCHS), _FEWEST_EPOCHS)
    if size.documents < _FEW_DOCUMENTS and not size.has_vectors:
        epochs = min(epochs, _MOST_EPOCHS // 2)
    if size.is_continued:
        epochs = math.ceil(epochs / 2)
    is_short_run = size.tokens * given.get("train.epochs", epochs) < _BIDIRECTIONAL_TOKENS
    is_attention_cheap = size.labels <= _MOST_ATTENDED_LABELS and size.tokens <= _MANY_TOKENS
    pooling = "attention" if is_attention_cheap else "mean_max"
    keys = {
        "train.epochs": epochs,
        "train.patience": max(_PATIENCE_EPOCHS, math.ceil(_PATIENCE_STEPS / steps)),
        "train.in_memory": size.tokens <= _MOST_TOKENS_IN_MEMORY and not size.is_demo,
        "model.pooling": pooling,
        "model.bidirectional": size.has_vectors and is_short_run,
        **({} if size.has_vectors else _SMALL_SHAPE),
        **(_LIGHT_REGULARISATION if size.tokens > _MANY_TOKENS else _HEAVY_REGULARISATION),
    }
    if given.get("model.pooling", pooling) == "attention":
        most_tokens = min(max_batch_tokens, ATTENTION_CELLS // size.labels)
        keys["train.max_batch_tokens"] = most_tokens
    return keys
