"""Token vectors trained before: a Hugging Face model's, GloVe's, fastText's or a run's."""

import gzip
import json
import logging
import os
import zlib
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from textclf.errors import ConfigError
from textclf.system.storage import read_arrays, user_path
from textclf.text.tokenizer import Tokenizer
from textclf.text.words import split_words

# huggingface_hub reads this once, when it is first imported.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

_HUB_FILES = ("tokenizer.json", "model.safetensors")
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

    @property
    def _is_run(self) -> bool:
        return [path.name for path in self.files] == list(_RUN_FILES)

    @property
    def _is_text_file(self) -> bool:
        return len(self.files) == 1

    @property
    def subwords(self) -> str | None:
        """The contents of the model's tokenizer.json, or None if its tokens are whole words."""
        if self._is_text_file:
            return None
        if self._is_run:
            return Tokenizer.load(self.files[0]).subwords
        return self.files[0].read_text("utf-8")

    def vectors(self, own: Sequence[str], size: int) -> tuple[list[str], np.ndarray]:
        """Extend the corpus's `own` vocabulary to `size` with the model's tokens.

        Returns that vocabulary and its float16[tokens, width] vectors, centred and scaled to suit
        an LSTM. A token that has no vector gets zeros.
        """
        row_by_token, table = self._read(own, size)
        table = table - table.mean(axis=0)
        table *= _STANDARD_DEVIATION / max(table.std(), _LEAST_DEVIATION)
        vocabulary = list(dict.fromkeys([*own, *row_by_token]))[:size]
        rows = np.array([row_by_token.get(token, _NO_ROW) for token in vocabulary])
        has_vector = rows != _NO_ROW
        return vocabulary, np.where(has_vector[:, None], table[rows], 0).astype(np.float16)

    def _read(self, corpus_tokens: Sequence[str], size: int) -> _Embedding:
        if self._is_run:
            return _read_run(*self.files)
        if not self._is_text_file:
            return _read_hub_model(*self.files)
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
    if path.is_dir():
        if missing := [file for file in _HUB_FILES if not (path / file).is_file()]:
            raise ConfigError(
                f"tokenizer.pretrained={name} has no {missing[0]}. "
                f"Name a folder with {' and '.join(_HUB_FILES)}, or a text file of vectors."
            )
        return Pretrained([path / file for file in _HUB_FILES])
    return Pretrained([_download(name, file) for file in _HUB_FILES])


def _download(name: str, file: str) -> Path:
    """Fetch a model's file. A cached copy is used as it is, so a rerun needs no network."""
    import huggingface_hub as hub

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        cached = hub.try_to_load_from_cache(name, file)
        return Path(cached if isinstance(cached, str) else hub.hf_hub_download(name, file))
    except Exception as error:  # the hub's client raises its HTTP library's errors too
        raise ConfigError(
            f"tokenizer.pretrained={name} is no file or folder here, and its {file} cannot be had "
            f"from Hugging Face ({type(error).__name__}). Check the name. Without a network, copy "
            f"the model's {' and '.join(_HUB_FILES)} into a folder and type "
            "tokenizer.pretrained=FOLDER, or use model=auto, which downloads nothing."
        ) from error


def _read_run(tokenizer: Path, weights: Path) -> _Embedding:
    """Read the embedding of a model that textclf trained."""
    row_by_token = {token: row for row, token in enumerate(Tokenizer.load(tokenizer).vocabulary)}
    return _Embedding(row_by_token, read_arrays(weights)["embedding"])


def _read_hub_model(tokenizer: Path, weights: Path) -> _Embedding:
    """Read the input embedding of a Hugging Face model."""
    import ml_dtypes  # noqa: F401  (teaches NumPy bfloat16)
    import safetensors

    try:
        vocabulary = json.loads(tokenizer.read_bytes())["model"]["vocab"]
        if not isinstance(vocabulary, dict):  # A Unigram model lists [token, score] pairs.
            vocabulary = {pair[0]: row for row, pair in enumerate(vocabulary)}
        with safetensors.safe_open(weights, "numpy") as file:
            table = file.get_tensor(_embedding_names(file.keys())[0]).astype(np.float32)
    except (ValueError, KeyError, IndexError, safetensors.SafetensorError) as error:
        raise ConfigError(
            f"{weights.parent} holds no table of token vectors that can be read ({error!r}). "
            "Choose another with tokenizer.pretrained=NAME."
        ) from error
    tokens = sorted(vocabulary, key=vocabulary.__getitem__)
    row_by_token = {token: vocabulary[token] for token in tokens if vocabulary[token] < len(table)}
    return _Embedding(row_by_token, table)


def _embedding_names(tensor_names: Sequence[str]) -> list[str]:
    """Return the names of the tensors that could be the token vectors, the likeliest first."""
    candidates = []
    for table_name in _TABLE_NAMES:
        for tensor_name in tensor_names:
            layer_name = tensor_name.removesuffix(".weight").rpartition(".")[2]
            if layer_name in (table_name, f"{table_name}s"):
                candidates.append(tensor_name)
    return candidates


def _read_text_file(path: Path, corpus_tokens: Collection[str], size: int) -> _Embedding:
    """Read GloVe's or fastText's vectors: the file's first `size`, and those of the corpus.

    Of words that differ only in case, the first is kept.
    """
    vectors: dict[str, np.ndarray] = {}
    width = 0
    open_file = gzip.open if path.suffix == ".gz" else open
    with open_file(path, "rt", encoding="utf-8-sig", errors="replace", newline="\n") as file:
        for line_number, line in enumerate(file, 1):
            is_fasttext_header = line_number == 1 and len(line.split()) == 2
            if is_fasttext_header or not line.strip():
                continue
            width = width or len(line.split()) - 1
            word, _, numbers = line.rstrip().partition(" ")
            token = word.casefold()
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
    return split_words([word])[0].as_py() == [word.casefold()]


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
