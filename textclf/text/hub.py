"""A Hugging Face model's files, from a folder or from the Hub.

Only JSON, safetensors and ONNX files are read, so none of a model's own code or pickles ever runs.
"""

import json
import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from http import HTTPStatus
from pathlib import Path
from typing import Any

import numpy as np

from textclf.errors import ConfigError
from textclf.system.remote.copies import local_copy
from textclf.system.storage import user_path

# huggingface_hub reads this once, when it is first imported.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

TOKENIZER, _WEIGHTS = "tokenizer.json", "model.safetensors"
_SHARD_INDEX = "model.safetensors.index.json"
_PICKLES = ("pytorch_model.bin", "pytorch_model.bin.index.json")


class _Absent(ConfigError):
    """A file that the model does not have."""


@dataclass(frozen=True)
class HubModel:
    """The model that a key names: a folder, `owner/name` or `owner/name@revision`.

    A file is fetched when it is first needed, and a cached one is used without any network.
    """

    key: str
    name: str

    @cached_property
    def folder(self) -> Path:
        """Where its files lie. For a name on the Hub, this is one commit's folder in the cache."""
        if self._is_local:
            return user_path(self.name)
        repository, _, revision = self.name.partition("@")
        return self._fetch(repository, revision or None, TOKENIZER).parent

    @property
    def source(self) -> str:
        """What to type to get exactly these files again."""
        if self._is_local:
            return str(self.folder.absolute())
        return f"{self.name.partition('@')[0]}@{self.folder.name}"

    def find(self, file: str) -> Path | None:
        """Return a file that it may have. Only with HF_HUB_OFFLINE does the cache alone decide."""
        with suppress(_Absent):
            return self.file(file)
        return None

    def file(self, file: str) -> Path:
        """Return a file that it must have."""
        if not self._is_local:
            return self._fetch(self.name.partition("@")[0], self.folder.name, file)
        if not (self.folder / file).is_file():
            raise self._lacks(file)
        return self.folder / file

    def json(self, file: str) -> Any:
        """Read one of its JSON files."""
        try:
            return json.loads(self.file(file).read_bytes())
        except ValueError as error:
            raise self.refusal(f"has a {file} that cannot be read ({error})") from error

    @cached_property
    def tensors(self) -> "Tensors":
        """Its weights. Of a sharded model, only the shards that are read are fetched."""
        if not self.find(_WEIGHTS):
            if self.find(_SHARD_INDEX):
                shards = self.json(_SHARD_INDEX).get("weight_map", {})
                return Tensors(self, {name: Path(file).name for name, file in shards.items()})
            if any(map(self._has, _PICKLES)):
                raise ConfigError(
                    f"{self.key}={self.name} has its weights only as {_PICKLES[0]}. That is a "
                    "pickle, which could run code, so it is not opened. Choose a model or a "
                    f"NAME@REVISION that has {_WEIGHTS}, or convert it and type {self.key}=FOLDER."
                )
        return Tensors(self, dict.fromkeys(Tensors.open(self, _WEIGHTS).keys(), _WEIGHTS))

    def refusal(self, fault: str) -> ConfigError:
        """Return the error for a model that cannot be used."""
        return ConfigError(f"{self.key}={self.name} {fault}. Choose another with {self.key}=NAME.")

    @property
    def _is_local(self) -> bool:
        return user_path(self.name).exists()

    def _lacks(self, file: str) -> _Absent:
        is_shard = file.endswith(".safetensors") and file != _WEIGHTS
        fault = f"has sharded weights, and lacks the shard {file}" if is_shard else f"has no {file}"
        return _Absent(*self.refusal(fault).args)

    def _has(self, file: str) -> bool:
        """Tell whether it has a file, without downloading that."""
        import huggingface_hub as hub

        if self._is_local:
            return bool(self.find(file))
        try:
            return hub.file_exists(self.name.partition("@")[0], file, revision=self.folder.name)
        except Exception:  # This only chooses between two messages.
            return False

    def _fetch(self, repository: str, revision: str | None, file: str) -> Path:
        import huggingface_hub as hub
        from huggingface_hub import errors

        logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
        try:
            found = hub.try_to_load_from_cache(repository, file, revision=revision)
            found = found or hub.hf_hub_download(repository, file, revision=revision)
        except errors.LocalEntryNotFoundError as error:  # also a 429, a 503 or a lost connection
            cause = error.__cause__
            status = cause.response.status_code if isinstance(cause, errors.HfHubHTTPError) else 0
            is_absent = status == HTTPStatus.NOT_FOUND or isinstance(
                cause, errors.OfflineModeIsEnabled
            )
            fault = f"{self.key}={self.name} {self._explain(error, file)}"
            raise (_Absent if is_absent else ConfigError)(fault) from error
        except errors.EntryNotFoundError:
            found = None
        except Exception as error:  # The Hub's client raises its HTTP library's errors too.
            raise ConfigError(f"{self.key}={self.name} {self._explain(error, file)}") from error
        if not isinstance(found, str):  # The cache remembers absent files too.
            raise self._lacks(file)
        return Path(found)

    def _explain(self, error: Exception, file: str) -> str:
        from huggingface_hub import errors

        if isinstance(error, errors.GatedRepoError):
            return (
                "is gated. Accept its terms on its page at Hugging Face, then log in with "
                "`hf auth login` or set HF_TOKEN."
            )
        if isinstance(error, errors.RevisionNotFoundError):
            return "names a revision that the model does not have. Check what follows the @."
        cause = error.__cause__ or error
        if isinstance(error, errors.HFValidationError | errors.RepositoryNotFoundError):
            return (
                "is no file or folder here, and no model on Hugging Face. Check the name; for a "
                "private model, log in with `hf auth login` or set HF_TOKEN."
            )
        if isinstance(cause, errors.HfHubHTTPError):
            return (
                f"is no file or folder here, and Hugging Face refused its {file} with status "
                f"{cause.response.status_code}. Check the name and your access, or try again later."
            )
        return (
            f"is no file or folder here, its {file} is not in the cache, and Hugging Face cannot "
            f"be reached ({type(cause).__name__}). While offline, copy the model's files into a "
            f"folder and type {self.key}=FOLDER, or use model=auto, which downloads nothing. If "
            "the cache has the whole model, set HF_HUB_OFFLINE=1."
        )


class Tensors(Mapping[str, np.ndarray]):
    """A model's weights by name, read one at a time."""

    def __init__(self, model: HubModel, files: dict[str, str]) -> None:
        self._model, self._files = model, files

    @staticmethod
    def open(model: HubModel, file: str) -> Any:
        """Open one of a model's safetensors files."""
        import ml_dtypes  # noqa: F401  (teaches NumPy bfloat16)
        import safetensors

        try:
            return safetensors.safe_open(local_copy(model.file(file)), "numpy")
        except safetensors.SafetensorError as error:
            raise model.refusal(f"has a {file} that cannot be read ({error})") from error

    def file_of(self, name: str) -> Path:
        """Return the file that holds a tensor."""
        return self._model.file(self._files[name])

    def __getitem__(self, name: str) -> np.ndarray:
        return self.open(self._model, self._files[name]).get_tensor(name)

    def __contains__(self, name: object) -> bool:
        return name in self._files

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)
