"""A pretrained model's own way of cutting text into subword pieces."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from textclf.text.columns import offsets_of, ranges
from textclf.text.words import Words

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

    def __call__(self, texts: Sequence[str]) -> Words:
        """Return the texts' pieces."""
        words = Words.of(text.encode(errors="replace").decode().split() for text in texts)
        by_word = self._cut(list(words.distinct))
        pieces, sizes = Words.of(by_word), np.fromiter(map(len, by_word), np.int64)[words.indices]
        firsts = words.starts[:-1]
        is_empty = np.add.reduceat(sizes, firsts) == 0
        sizes[firsts] += is_empty  # A text without any piece has the empty one.
        indices = pieces.indices[ranges(pieces.starts[words.indices], sizes)]
        return Words(pieces.distinct, pieces.hashes, indices, offsets_of(sizes)[words.starts])

    def _cut(self, words: list[str]) -> list[list[str]]:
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
        return [cache[word] for word in words]

    def _spell_pieces(self, text: str, encoding: "Encoding") -> list[str]:
        """Return an encoding's pieces, with the text's own characters in place of unknown ones."""
        pieces = zip(encoding.ids, encoding.tokens, encoding.offsets, strict=True)
        return [
            text[start:end].casefold() if id_ == self._unknown_id else piece
            for id_, piece, (start, end) in pieces
        ]
