"""Token vectors trained before: a Hugging Face model's, GloVe's, fastText's or a run's."""

import gzip
import zlib
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from textclf.errors import ConfigError
from textclf.system.compact import expand_arrays
from textclf.system.remote.copies import local_copy
from textclf.system.storage import read_arrays, user_path
from textclf.text.folding import RULES, fold
from textclf.text.hub import TOKENIZER, HubModel
from textclf.text.tokenizer import Tokenizer
from textclf.text.word_rules import tokens_of

VECTORS_KEY = "tokenizer.pretrained"
_RUN_FILES = ("tokenizer.json", "weights.npz")  # in a run's model folder
# What models call their table of token vectors, the likeliest first.
_TABLE_NAMES = ("word_embeddings", "embed_tokens", "tok_embeddings", "wte", "shared", "embedding")
_STANDARD_DEVIATION = 0.3  # of the vectors' entries, once scaled
_LEAST_DEVIATION = 1e-9  # keeps a constant table from dividing by zero
_NO_ROW = -1


class _Embedding(NamedTuple):
    """Token vectors as a file holds them."""

    row_by_token: dict[str, int]  # in the order of the rows
    table: np.ndarray  # float32[rows, width]


class Pretrained(NamedTuple):
    """The files of some pretrained token vectors."""

    files: list[Path]  # a tokenizer and its weights, or one text file of vectors
    model: HubModel | None = None  # that they belong to
    is_scaled: bool = False  # as those of some shards are

    @property
    def _is_text_file(self) -> bool:
        return len(self.files) == 1

    @property
    def subwords(self) -> str | None:
        """The contents of the model's tokenizer.json, or None if its tokens are whole words."""
        if self._is_text_file:
            return None
        if not self.model:
            return Tokenizer.load(self.files[0]).subwords
        return self.files[0].read_text("utf-8")

    def vectors(self, own: Sequence[str], size: int) -> tuple[list[str], np.ndarray]:
        """Extend the corpus's `own` vocabulary to `size` with the model's tokens.

        Returns that vocabulary and its float16[tokens, width] vectors, centred and scaled to suit
        an LSTM. A token that has no vector gets zeros.
        """
        row_by_token, table = self._read(own, size)
        if not self.is_scaled:
            table = table - table.mean(axis=0)
            table *= _STANDARD_DEVIATION / max(table.std(), _LEAST_DEVIATION)
        vocabulary = list(dict.fromkeys([*own, *row_by_token]))[:size]
        rows = np.array([row_by_token.get(token, _NO_ROW) for token in vocabulary])
        has_vector = rows != _NO_ROW
        return vocabulary, np.where(has_vector[:, None], table[rows], 0).astype(np.float16)

    def _read(self, corpus_tokens: Sequence[str], size: int) -> _Embedding:
        if self.model:
            return _read_hub_model(self.model)
        if not self._is_text_file:
            return _read_own(*self.files)
        [path] = self.files
        try:
            return _read_text_file(path, set(corpus_tokens), size)
        except (EOFError, zlib.error) as error:
            raise ConfigError(f"{path} is cut short or damaged. Fetch it again.") from error


def find_pretrained(name: str) -> Pretrained:
    """Find the vectors that `tokenizer.pretrained` names, downloading them if need be.

    name: a text file, a run's model folder, or a Hugging Face model's folder or name
    """
    path = user_path(name)
    if path.is_file():
        return Pretrained([path])
    if all((path / file).is_file() for file in _RUN_FILES):
        return Pretrained([path / file for file in _RUN_FILES])
    model = HubModel(VECTORS_KEY, name)
    return Pretrained([model.file(TOKENIZER), model.tensors.file_of(_table_name(model))], model)


def _read_own(tokenizer: Path, archive: Path) -> _Embedding:
    """Read the embedding of a model that textclf trained, or the vectors of some shards."""
    row_by_token = {token: row for row, token in enumerate(Tokenizer.load(tokenizer).vocabulary)}
    arrays = expand_arrays(read_arrays(archive))
    table = arrays["embedding"] if "embedding" in arrays else arrays["vectors"]
    return _Embedding(row_by_token, table.astype(np.float32, copy=False))


def _read_hub_model(model: HubModel) -> _Embedding:
    """Read the input embedding of a Hugging Face model."""
    tensors = model.tensors
    try:
        vocabulary = model.json(TOKENIZER)["model"]["vocab"]
        if not isinstance(vocabulary, dict):  # A Unigram model lists [token, score] pairs.
            vocabulary = {pair[0]: row for row, pair in enumerate(vocabulary)}
        table = tensors[_table_name(model)].astype(np.float32)
        if "mapping" in tensors:  # model2vec's tokens may share rows,
            table = table[tensors["mapping"]]
        if "weights" in tensors:  # and each then has a length of its own.
            table *= tensors["weights"].astype(np.float32)[:, None]
    except (ValueError, KeyError, IndexError) as error:
        raise model.refusal(f"has token vectors that cannot be read ({error!r})") from error
    tokens = sorted(vocabulary, key=vocabulary.__getitem__)
    row_by_token = {token: vocabulary[token] for token in tokens if vocabulary[token] < len(table)}
    return _Embedding(row_by_token, table)


def _table_name(model: HubModel) -> str:
    """Return the name of the tensor that is likeliest to be the token vectors."""
    for table_name in _TABLE_NAMES:
        for tensor_name in model.tensors:
            layer_name = tensor_name.removesuffix(".weight").rpartition(".")[2]
            if layer_name in (table_name, f"{table_name}s"):
                return tensor_name
    raise model.refusal("holds no table of token vectors")


def _read_text_file(path: Path, corpus_tokens: Collection[str], size: int) -> _Embedding:
    """Read GloVe's or fastText's vectors: the file's first `size`, and those of the corpus.

    Of words that differ only in case, the first is kept.
    """
    vectors: dict[str, np.ndarray] = {}
    width = 0
    open_file = gzip.open if path.suffix == ".gz" else open
    with open_file(
        local_copy(path), "rt", encoding="utf-8-sig", errors="replace", newline="\n"
    ) as file:
        for line_number, line in enumerate(file, 1):
            is_fasttext_header = line_number == 1 and len(line.split()) == 2
            if is_fasttext_header or not line.strip():
                continue
            width = width or len(line.split()) - 1
            word, _, numbers = line.rstrip().partition(" ")
            token = fold(word)
            if token in vectors:
                continue
            if token in corpus_tokens or (len(vectors) < size and _is_one_token(word)):
                vectors[token] = _parse_vector(numbers, width, f"{path}:{line_number}")
    if not vectors:
        raise ConfigError(f"{path} holds no word vectors. Check tokenizer.pretrained.")
    row_by_token = {token: row for row, token in enumerate(vectors)}
    return _Embedding(row_by_token, np.stack(list(vectors.values())))


def _is_one_token(word: str) -> bool:
    """Tell whether splitting leaves a word whole. No text would ever use another's vector."""
    return tokens_of(word, False, RULES) == [fold(word)]


def _parse_vector(numbers: str, width: int, place: str) -> np.ndarray:
    """Read float32[width] from the end of a line. `place` names the line in an error."""
    with suppress(ValueError):
        vector = np.array(numbers.split()[-width:], np.float32)
        if width and len(vector) == width and np.isfinite(vector).all():
            return vector
    raise ConfigError(
        f"{place}: expected a word and {width} numbers. "
        "tokenizer.pretrained takes GloVe's .txt or fastText's .vec, not a .bin."
    )
