"""A pretrained model's own way of cutting text into pieces."""

import json
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf.text import arrow

_MOST_REMEMBERED = 4_000_000  # characters


class Subwords:
    """Cuts each distinct word once, which is several times quicker than cutting every text.

    A piece that the model does not know keeps its spelling, so that it can still be learnt.
    """

    def __init__(self, description: str) -> None:
        import tokenizers

        self._tokenizer = tokenizers.Tokenizer.from_str(description)
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        model = json.loads(description)["model"]
        unknown = model.get("unk_token")
        self._unknown = self._tokenizer.token_to_id(unknown) if unknown else model.get("unk_id")
        self._known: dict[str, list[str]] = {}
        self._size = 0

    def __call__(self, texts: Sequence[str]) -> pa.ListArray:
        """Return each text's pieces. A text without any gets one empty piece."""
        words = pc.utf8_split_whitespace(arrow.strings([t.encode(errors="replace") for t in texts]))
        coded = words.flatten().dictionary_encode()
        cut = self._cut(coded.dictionary.to_pylist())
        flat = arrow.strings([piece.encode() for own in cut for piece in own])
        pieces = arrow.lists(np.array(list(map(len, cut))), flat).take(coded.indices)
        counts = np.diff(arrow.numbers(pieces.offsets)[arrow.numbers(words.offsets)])
        lists = arrow.lists(counts, pieces.flatten())
        empty = counts == 0
        return pc.if_else(empty, pa.scalar([""], lists.type), lists) if empty.any() else lists

    def _cut(self, words: list[str]) -> list[list[str]]:
        if self._size > _MOST_REMEMBERED:
            self._known, self._size = {}, 0
        known = self._known  # other threads may replace it, but only ever add to this one
        new = [word for word in words if word not in known]
        self._size += sum(map(len, new))
        for first in range(0, len(new), 4096):
            spaced = [f" {word}" if word else "" for word in new[first : first + 4096]]
            encodings = self._tokenizer.encode_batch(spaced, add_special_tokens=False)
            for word, found in zip(spaced, encodings, strict=True):
                known[word[1:]] = [
                    word[start:end].casefold() if id_ == self._unknown else piece
                    for id_, piece, (start, end) in zip(
                        found.ids, found.tokens, found.offsets, strict=True
                    )
                ]
        return [known[word] for word in words]
