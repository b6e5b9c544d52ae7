"""Texts as a transformer's token ids."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from textclf.system import console

_CHARACTERS_A_TOKEN = 40  # more than any text has, so what lies beyond need not be tokenized


class Encoded(NamedTuple):
    """One text."""

    ids: np.ndarray  # int32[tokens], at least one
    is_cut: bool


class TokenCutter:
    """Tokenizes whole texts as the model was trained to see them, with its special tokens.

    description: the contents of the model's tokenizer.json
    """

    def __init__(self, description: str, max_tokens: int) -> None:
        import tokenizers

        self.description, self.max_tokens = description, max_tokens
        self._tokenizer = tokenizers.Tokenizer.from_str(description)
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(max_tokens)

    def __call__(self, text: str) -> Encoded:
        """Return the ids of a text's first tokens."""
        start = text[: _CHARACTERS_A_TOKEN * self.max_tokens]
        encoding = self._tokenizer.encode(start.encode(errors="replace").decode())
        is_cut = bool(encoding.overflowing) or len(start) < len(text)
        return Encoded(np.array(encoding.ids or [0], np.int32), is_cut)

    def say_how_many_are_cut(self, texts: Iterable[Encoded]) -> None:
        """Tell the user how many documents the encoder does not read to their end."""
        is_cut = [text.is_cut for text in texts]
        console.say(
            f"{sum(is_cut):,} of {len(is_cut):,} documents are cut to the encoder's "
            f"{self.max_tokens:,} tokens (encoder.max_tokens)."
        )
