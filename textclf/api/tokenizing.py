"""`textclf.tokenizer`."""

import os
from collections.abc import Iterable

import numpy as np

from textclf.datasets.shards import TOKENIZER
from textclf.errors import StorageError
from textclf.model.inputs import as_documents
from textclf.system.storage import user_path
from textclf.text.texts import Texts
from textclf.text.tokenizer import Tokenizer


class TextEncoder:
    """Turns new texts into the token ids that `textclf.dataset` gives."""

    def __init__(self, stored: Tokenizer) -> None:
        self._stored = stored

    @property
    def vocabulary(self) -> list[str]:
        """The tokens. A token's position is its id; 0 is padding and 1 any unknown token."""
        return list(self._stored.vocabulary)

    def encode(self, texts: Iterable[str]) -> np.ndarray:
        """Return int32[texts, time], padded on the right with 0."""
        tokens = self._stored.split(Texts.concat([own.texts for own in as_documents(texts)]))
        is_token = np.arange(tokens.lengths.max(initial=1)) < tokens.lengths[:, None]
        ids = np.zeros(is_token.shape, np.int32)
        ids[is_token] = self._stored.ids(tokens)
        return ids


def tokenizer(shard_dir: str | os.PathLike[str]) -> TextEncoder:
    """Open the tokenizer of a shard folder. Of that folder it needs only tokenizer.json."""
    path = user_path(os.fspath(shard_dir)) / TOKENIZER
    if not path.is_file():
        raise StorageError(f"{path} does not exist. Name the folder that textclf.shard wrote.")
    return TextEncoder(Tokenizer.load(path))
