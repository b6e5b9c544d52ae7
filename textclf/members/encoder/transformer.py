"""A pretrained encoder: its files, its tokenizer, and how its states become a text's vector."""

from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from textclf.errors import ConfigError
from textclf.members.encoder.embedder import TokenCutter
from textclf.text.hub import TOKENIZER, HubModel, Tensors

NAME_KEY = "encoder.name"
ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
USUAL_TOKENS = 256  # that are read where neither the user nor the model names a length
EXPORTER_PACKAGES = ("torch", "transformers", "onnxscript")

_CONFIG, _GRAPH = "config.json", "onnx/model.onnx"
# Hugging Face's own conversions, for a mirror of the Hub that has the defaults without graphs.
_CONVERSIONS = {name: f"Xenova/{name.partition('/')[2]}" for name in (ENGLISH, MULTILINGUAL)}
_MOST_TOKENS = 512  # by default, however many the model could read
_PADDING_POSITIONS = dict.fromkeys(("roberta", "xlm-roberta", "camembert", "mpnet"), 2)
# Each way of pooling, and its flag in older files, in the order in which they are joined.
_POOLING_FLAGS = {
    "cls": "cls_token",
    "max": "max_tokens",
    "mean": "mean_tokens",
    "mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "weightedmean": "weightedmean_tokens",
    "lasttoken": "lasttoken",
}
_ACTIVATIONS = ("Identity", "Tanh", "Sigmoid", "ReLU")


class Dense(NamedTuple):
    """A layer after the pooling."""

    kernel: np.ndarray  # float32[inputs, outputs]
    bias: np.ndarray
    activation: str  # as PyTorch names it


@dataclass(frozen=True)
class Transformer:
    """An encoder, with the further steps that sentence-transformers would take."""

    model: HubModel
    config: dict[str, Any]  # as in its config.json
    poolings: tuple[str, ...] = ("mean",)  # whose results stand side by side
    pools_prompt: bool = True
    layers: tuple[Dense | None, ...] = ()  # None scales the vector to length 1

    @classmethod
    def find(cls, name: str) -> Self:
        """Fetch an encoder's description, and refuse one that cannot be run."""
        model = HubModel(NAME_KEY, name)
        found = cls(model, model.json(_CONFIG))
        if found.config.get("is_encoder_decoder") or found.config.get("model_type") == "t5":
            raise model.refusal(f"is a {found.config['model_type']} model, which has a decoder")
        model.file(TOKENIZER)
        for module in found._settings("modules.json"):
            found = found._with_module(module["type"].rpartition(".")[2], module["path"])
        return found

    def _with_module(self, kind: str, folder: str) -> Self:
        if kind == "Transformer" and not folder:
            return self
        if kind == "Normalize":
            return replace(self, layers=(*self.layers, None))
        is_plain = kind in ("Pooling", "Dense") and Path(folder).name == folder
        own = self.model.json(f"{folder}/{_CONFIG}") if is_plain else {}
        flagged = [mode for mode, flag in _POOLING_FLAGS.items() if own.get(f"pooling_mode_{flag}")]
        modes = np.atleast_1d(own.get("pooling_mode") or flagged).tolist()
        if kind == "Pooling" and modes and {*modes} <= _POOLING_FLAGS.keys():
            return replace(
                self, poolings=tuple(modes), pools_prompt=own.get("include_prompt", True)
            )
        activation = own.get("activation_function", "").rpartition(".")[2]
        if kind != "Dense" or activation not in _ACTIVATIONS or own.get("use_residual"):
            raise self.model.refusal(f"has a {kind} module that textclf cannot run")
        tensors = Tensors.open(self.model, f"{folder}/model.safetensors")
        kernel = tensors.get_tensor("linear.weight").T.astype(np.float32)
        bias = tensors.get_tensor("linear.bias") if own.get("bias", True) else 0 * kernel[0]
        return replace(self, layers=(*self.layers, Dense(kernel, np.float32(bias), activation)))  # type: ignore[arg-type]

    def _settings(self, file: str) -> Any:
        return self.model.json(file) if self.model.find(file) else {}

    def published_graph(self) -> Path | None:
        """Fetch the ONNX file that its makers publish, if they do."""
        graph = self.model.find(_GRAPH)
        if not graph and self.model.name in _CONVERSIONS:
            with suppress(ConfigError):
                return HubModel(NAME_KEY, _CONVERSIONS[self.model.name]).file(_GRAPH)
        return graph

    def check_exportable(self) -> None:
        """Refuse a model that PyTorch cannot load here."""
        if "auto_map" in self.config:
            raise self.model.refusal("needs code of its own, which textclf never runs")
        self.model.tensors  # noqa: B018  (refuses pickles)
        if not all(map(find_spec, EXPORTER_PACKAGES)):
            raise ConfigError(
                f"{NAME_KEY}={self.model.name} comes without a graph of its states in {_GRAPH}, so "
                "PyTorch must make one. In textclf's folder, run: pip install '.[encoder]'"
            )

    @property
    def width(self) -> int:
        """The length of a token's state."""
        return self.config.get("hidden_size") or self.config["dim"]

    @property
    def vector_width(self) -> int:
        """The length of a text's vector."""
        widths = [len(layer.bias) for layer in self.layers if layer]
        return widths[-1] if widths else self.width * len(self.poolings)

    @property
    def prompt(self) -> str:
        """What goes before every text."""
        own = self._settings("config_sentence_transformers.json")
        return own.get("prompts", {}).get(own.get("default_prompt_name")) or ""

    @property
    def first_pooled(self) -> int:
        """How many tokens at the start of a text have no part in its vector."""
        return 0 if self.pools_prompt or not self.prompt else len(self.cutter(None)("").ids) - 1

    def cutter(self, max_tokens: int | None) -> TokenCutter:
        """Return its tokenizer, set to cut texts to that length, or else to the model's own."""
        own, kind = self._settings("sentence_bert_config.json"), self.config.get("model_type", "")
        usual = USUAL_TOKENS
        if self.model.find("modules.json"):
            stated = self._settings("tokenizer_config.json").get("model_max_length", usual)
            usual = min(own.get("max_seq_length") or stated, _MOST_TOKENS)
        most = self.config.get("max_position_embeddings", _MOST_TOKENS)
        length = min(max_tokens or usual, most - _PADDING_POSITIONS.get(kind, 0))
        description = self.model.file(TOKENIZER).read_text("utf-8")
        return TokenCutter(description, length, self.prompt, own.get("do_lower_case", False))
