"""A pretrained model's own way of cutting text into subword pieces."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf.text import arrow

if TYPE_CHECKING:
    from tokenizers import Encoding

_MOST_CACHED_CHARACTERS = 4_000_000
_WORDS_PER_BATCH = 4096


class Subwords:
    """Cuts texts into pieces word by word, with a cache, which is several times quicker.

    A piece that the model does not know keeps its spelling, so that it can still be learnt.

    description: the contents of the model's tokenizer.json
    """

    def __init__(self, description: str) -> None:
        import tokenizers

        self._tokenizer = tokenizers.Tokenizer.from_str(description)
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        model = json.loads(description)["model"]
        if unknown_token := model.get("unk_token"):
            self._unknown_id = self._tokenizer.token_to_id(unknown_token)
        else:
            self._unknown_id = model.get("unk_id")
        self._cache: dict[str, list[str]] = {}  # each word's pieces
        self._cached_characters = 0

    def __call__(self, texts: Sequence[str]) -> pa.ListArray:
        """Return each text's pieces. A text without any gets one empty piece."""
        encoded = arrow.strings([text.encode(errors="replace") for text in texts])
        words_by_text = pc.utf8_split_whitespace(encoded)
        words = words_by_text.flatten().dictionary_encode()
        pieces_by_word = self._cut(words.dictionary.to_pylist()).take(words.indices)

        word_offsets = arrow.numbers(words_by_text.offsets)
        piece_counts = np.diff(arrow.numbers(pieces_by_word.offsets)[word_offsets])
        pieces_by_text = arrow.lists(piece_counts, pieces_by_word.flatten())
        is_empty = piece_counts == 0
        if is_empty.any():
            return pc.if_else(is_empty, pa.scalar([""], pieces_by_text.type), pieces_by_text)
        return pieces_by_text

    def _cut(self, words: list[str]) -> pa.ListArray:
        """Return each of these distinct words' pieces."""
        if self._cached_characters > _MOST_CACHED_CHARACTERS:
            self._cache, self._cached_characters = {}, 0
        cache = self._cache  # Other threads may replace it, but only ever add to this one.
        new_words = [word for word in words if word not in cache]
        self._cached_characters += sum(map(len, new_words))
        for first in range(0, len(new_words), _WORDS_PER_BATCH):
            batch = new_words[first : first + _WORDS_PER_BATCH]
            # Some models cut a word differently after a space, where most words stand.
            spaced_words = [f" {word}" if word else "" for word in batch]
            encodings = self._tokenizer.encode_batch(spaced_words, add_special_tokens=False)
            for word, spaced_word, encoding in zip(batch, spaced_words, encodings, strict=True):
                cache[word] = self._spell_pieces(spaced_word, encoding)
        pieces_by_word = [cache[word] for word in words]
        flat = arrow.strings([piece.encode() for pieces in pieces_by_word for piece in pieces])
        return arrow.lists(np.array([len(pieces) for pieces in pieces_by_word]), flat)

    def _spell_pieces(self, text: str, encoding: "Encoding") -> list[str]:
        """Return an encoding's pieces, with the text's own characters in place of unknown ones."""
        pieces = zip(encoding.ids, encoding.tokens, encoding.offsets, strict=True)
        return [
            text[start:end].casefold() if id_ == self._unknown_id else piece
            for id_, piece, (start, end) in pieces
        ]
