"""Choose the network's settings from the size of the corpus alone."""

import math

from textclf.config import Config, Keys
from textclf.members.base import CorpusSize
from textclf.members.lstm.weights import ATTENTION_CELLS

_BATCH_SIZES = ((20_000, 128), (8000, 64), (0, 32))  # from so many documents, this size
_STEPS = 1300  # about where the network stops gaining on a corpus of under 100,000 documents
_TOKENS = 15_000_000  # to read in all, unless the fewest epochs take more
_BIDIRECTIONAL_TOKENS = _TOKENS / 4
_FEWEST_EPOCHS, _MOST_EPOCHS = 2, 20
_PATIENCE_EPOCHS, _PATIENCE_STEPS = 3, 300  # whichever is longer
_FEW_DOCUMENTS = 1000  # With fewer, a network that starts from nothing is seldom kept.
_MANY_TOKENS = 10_000_000  # in an epoch, past which overfitting is no longer the worry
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


def choose_keys(config: Config, size: CorpusSize) -> Keys:
    """Return values that suit the corpus, and that go with the keys that are given already."""
    given = config.given()
    batch_size = next(batch for least, batch in _BATCH_SIZES if size.documents >= least)
    steps = math.ceil(size.documents / given.get("train.batch_size", batch_size))
    epochs = max(min(round(_STEPS / steps), _TOKENS // size.tokens, _MOST_EPOCHS), _FEWEST_EPOCHS)
    if size.documents < _FEW_DOCUMENTS and not size.has_vectors:
        epochs = min(epochs, _MOST_EPOCHS // 2)
    if config.layers.earlier_run:  # whose weights this one starts from
        epochs = math.ceil(epochs / 2)
    is_short_run = size.tokens * given.get("train.epochs", epochs) < _BIDIRECTIONAL_TOKENS
    pooling = "attention" if size.labels <= _MOST_ATTENDED_LABELS else "mean_max"
    keys = {
        "train.batch_size": batch_size,
        "train.epochs": epochs,
        "train.patience": max(_PATIENCE_EPOCHS, math.ceil(_PATIENCE_STEPS / steps)),
        "model.pooling": pooling,
        "model.bidirectional": size.has_vectors and is_short_run,
        **(_LIGHT_REGULARISATION if size.tokens > _MANY_TOKENS else _HEAVY_REGULARISATION),
    }
    if given.get("model.pooling", pooling) == "attention":
        most_tokens = min(config.train.max_batch_tokens, ATTENTION_CELLS // size.labels)
        keys["train.max_batch_tokens"] = most_tokens
    return keys
