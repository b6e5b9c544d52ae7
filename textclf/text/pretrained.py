"""Token vectors trained before: a Hugging Face model's, GloVe's, fastText's or a run's."""

import gzip
import json
import logging
import zlib
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from textclf.errors import ConfigError
from textclf.system.storage import read_arrays, user_path
from textclf.text.tokenizer import Tokenizer
from textclf.text.words import split_words

_FILES = ("tokenizer.json", "model.safetensors")
_OUR_FILES = ("tokenizer.json", "weights.npz")  # in a run's model folder
_TABLES = ("word_embeddings", "embed_tokens", "tok_embeddings", "wte", "shared", "embedding")
_DEVIATION = 0.3


class Pretrained(NamedTuple):
    files: list[Path]  # a tokenizer and its weights, or one text file of vectors

    @property
    def _is_ours(self) -> bool:
        return [path.name for path in self.files] == list(_OUR_FILES)

    @property
    def subwords(self) -> str | None:
        if self._is_ours:
            return Tokenizer.load(self.files[0]).subwords
        return self.files[0].read_text("utf-8") if len(self.files) > 1 else None

    def vectors(self, own: Sequence[str], size: int) -> tuple[list[str], np.ndarray]:
        """Extend a vocabulary to `size` with the model's tokens, and return it with its vectors.

        Vectors are centred and scaled to suit an LSTM. A token that has none gets zeros.
        """
        if self._is_ours:
            tokens = {name: n for n, name in enumerate(Tokenizer.load(self.files[0]).vocabulary)}
            table = read_arrays(self.files[1])["embedding"]
        elif len(self.files) > 1:
            tokens, table = _model_vectors(*self.files)
        else:
            try:
                tokens, table = _text_vectors(self.files[0], set(own), size)
            except (EOFError, zlib.error) as error:
                raise ConfigError(
                    f"{self.files[0]} is cut short or damaged. Fetch it again."
                ) from error
        table = table - table.mean(axis=0)
        table *= _DEVIATION / max(table.std(), 1e-9)
        vocabulary = list(dict.fromkeys([*own, *tokens]))[:size]
        rows = np.array([tokens.get(token, -1) for token in vocabulary])
        return vocabulary, np.where(rows[:, None] >= 0, table[rows], 0).astype(np.float16)


def find_pretrained(name: str) -> Pretrained:
    path = user_path(name)
    if path.is_file():
        return Pretrained([path])
    if all((path / file).is_file() for file in _OUR_FILES):
        return Pretrained([path / file for file in _OUR_FILES])
    if path.is_dir():
        if missing := [file for file in _FILES if not (path / file).is_file()]:
            raise ConfigError(
                f"tokenizer.pretrained={name} has no {missing[0]}. "
                f"Name a folder with {' and '.join(_FILES)}, or a text file of vectors."
            )
        return Pretrained([path / file for file in _FILES])
    return Pretrained([_download(name, file) for file in _FILES])


def _download(name: str, file: str) -> Path:
    """A copy in Hugging Face's cache is used as it is, so a rerun needs no network."""
    import huggingface_hub as hub

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        cached = hub.try_to_load_from_cache(name, file)
        return Path(cached if isinstance(cached, str) else hub.hf_hub_download(name, file))
    except Exception as error:  # the hub's client raises its HTTP library's errors too
        raise ConfigError(
            f"tokenizer.pretrained={name} is no file or folder here, and its {file} cannot be had "
            f"from Hugging Face ({type(error).__name__}). Check the name. Without a network, copy "
            f"the model's {' and '.join(_FILES)} into a folder and type "
            "tokenizer.pretrained=FOLDER, or use model=auto, which downloads nothing."
        ) from error


def _model_vectors(tokenizer: Path, weights: Path) -> tuple[dict[str, int], np.ndarray]:
    import ml_dtypes  # noqa: F401  (teaches NumPy bfloat16)
    import safetensors

    try:
        stored = json.loads(tokenizer.read_bytes())["model"]["vocab"]
        tokens = stored if isinstance(stored, dict) else {p[0]: n for n, p in enumerate(stored)}
        with safetensors.safe_open(weights, "numpy") as file:
            names = [
                name
                for table in _TABLES
                for name in file.keys()  # noqa: SIM118
                if name.removesuffix(".weight").rpartition(".")[2] in (table, f"{table}s")
            ]
            table = file.get_tensor(names[0]).astype(np.float32)
    except (ValueError, KeyError, IndexError, safetensors.SafetensorError) as error:
        raise ConfigError(
            f"{weights.parent} holds no table of token vectors that can be read ({error!r}). "
            "Choose another with tokenizer.pretrained=NAME."
        ) from error
    return {t: n for t, n in sorted(tokens.items(), key=lambda x: x[1]) if n < len(table)}, table


def _text_vectors(path: Path, own: Collection[str], size: int) -> tuple[dict[str, int], np.ndarray]:
    """Keep the vectors of our own tokens and of the file's first. The first spelling wins."""
    rows: dict[str, np.ndarray] = {}
    width = 0
    opened = gzip.open if path.suffix == ".gz" else open
    with opened(path, "rt", encoding="utf-8-sig", errors="replace", newline="\n") as file:
        for number, line in enumerate(file, 1):
            if not line.strip() or (number == 1 and len(line.split()) == 2):  # fastText's header
                continue
            width = width or len(line.split()) - 1
            word, _, rest = line.rstrip().partition(" ")
            token = word.casefold()
            if token in rows or (token not in own and len(rows) >= size):
                continue
            if token not in own and split_words([word])[0].as_py() != [token]:
                continue
            try:
                vector = np.array(rest.split()[-width:], np.float32)
            except ValueError:
                vector = np.empty(0, np.float32)
            if not width or len(vector) != width or not np.isfinite(vector).all():
                raise ConfigError(
                    f"{path}:{number}: expected a word and {width} numbers. "
                    "tokenizer.pretrained takes GloVe's .txt or fastText's .vec, not a .bin."
                )
            rows[token] = vector
    if not rows:
        raise ConfigError(f"{path} holds no word vectors. Check tokenizer.pretrained.")
    return {token: row for row, token in enumerate(rows)}, np.stack(list(rows.values()))
