"""A pretrained encoder of BERT's kind: its shape, its weights and its tokenizer."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from textclf.members.encoder.embedder import TokenCutter
from textclf.text.hub import TOKENIZER, HubModel

NAME_KEY = "encoder.name"
ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
TOKEN_VECTORS = "embeddings.word_embeddings.weight"
_CONFIG, _POOLING = "config.json", "1_Pooling/config.json"
_OLD_NAMES = {"gamma": "weight", "beta": "bias"}  # of a layer norm's two parts
_USUAL_EPSILON = 1e-12
_PADDING_POSITIONS = 2  # that come before a text's first, in RoBERTa and its relatives


class LayerNames(NamedTuple):
    """What a family of models calls the parts of a layer."""

    query: str
    key: str
    value: str
    attention_output: str
    attention_norm: str
    widening: str
    narrowing: str
    output_norm: str


class Family(NamedTuple):
    """Models that compute alike, and name their weights alike."""

    layers: str  # before a layer's number
    names: LayerNames
    first_position: int = 0


_BERT_NAMES = LayerNames(
    *("attention.self.query", "attention.self.key", "attention.self.value"),
    *("attention.output.dense", "attention.output.LayerNorm"),
    *("intermediate.dense", "output.dense", "output.LayerNorm"),
)
_DISTILBERT_NAMES = LayerNames(
    *("attention.q_lin", "attention.k_lin", "attention.v_lin", "attention.out_lin"),
    *("sa_layer_norm", "ffn.lin1", "ffn.lin2", "output_layer_norm"),
)
_MPNET_NAMES = LayerNames(
    *("attention.attn.q", "attention.attn.k", "attention.attn.v", "attention.attn.o"),
    *("attention.LayerNorm", "intermediate.dense", "output.dense", "output.LayerNorm"),
)
_ROBERTA = Family("encoder.layer", _BERT_NAMES, _PADDING_POSITIONS)
_FAMILIES = {  # by `model_type`
    "bert": Family("encoder.layer", _BERT_NAMES),
    "distilbert": Family("transformer.layer", _DISTILBERT_NAMES),
    "mpnet": Family("encoder.layer", _MPNET_NAMES, _PADDING_POSITIONS),
    "roberta": _ROBERTA,
    "xlm-roberta": _ROBERTA,
    "camembert": _ROBERTA,
}


@dataclass(frozen=True)
class Transformer:
    """An encoder whose files are all at hand."""

    model: HubModel
    config: dict[str, Any]  # as in its config.json
    family: Family
    pools_first_token: bool  # A text's vector is that token's, and not the mean of all.

    @classmethod
    def find(cls, name: str) -> Self:
        """Fetch an encoder, and refuse one that cannot be run."""
        model = HubModel(NAME_KEY, name)
        config = model.json(_CONFIG)
        kind = config.get("model_type")
        is_plain = (
            config.get("hidden_act", config.get("activation", "gelu")) == "gelu"
            and config.get("position_embedding_type", "absolute") == "absolute"
            and "auto_map" not in config  # which names the model's own code
        )
        if kind not in _FAMILIES or not is_plain:
            raise model.refusal(
                f"is a {kind} model{'' if is_plain else ' with parts of its own'}, and the "
                f"encoders that textclf runs are the plain {', '.join(_FAMILIES)}"
            )
        model.file(TOKENIZER)
        if not any(name.endswith(TOKEN_VECTORS) for name in model.tensors):
            raise model.refusal(f"has no {TOKEN_VECTORS} among its weights")
        pooling = model.json(_POOLING) if model.find(_POOLING) else {}
        is_first = pooling.get("pooling_mode_cls_token") or pooling.get("pooling_mode") == "cls"
        return cls(model, config, _FAMILIES[kind], bool(is_first))

    @property
    def layers(self) -> int:
        """How many layers it has."""
        return self.config.get("num_hidden_layers") or self.config["n_layers"]

    @property
    def heads(self) -> int:
        """How many attention heads a layer has."""
        return self.config.get("num_attention_heads") or self.config["n_heads"]

    @property
    def width(self) -> int:
        """The length of a token's vector."""
        return self.config.get("hidden_size") or self.config["dim"]

    @property
    def epsilon(self) -> float:
        """What its layer norms add to the variance."""
        return self.config.get("layer_norm_eps", _USUAL_EPSILON)

    @property
    def most_tokens(self) -> int:
        """The longest text that it can read."""
        return self.config["max_position_embeddings"] - self.family.first_position

    def cutter(self, max_tokens: int) -> TokenCutter:
        """Return its tokenizer, set to cut texts to at most that length."""
        description = self.model.file(TOKENIZER).read_text("utf-8")
        return TokenCutter(description, min(max_tokens, self.most_tokens))

    def weights(self) -> dict[str, np.ndarray]:
        """Read its float32 weights, under the names that they have in a model with no head."""
        tensors, weights = self.model.tensors, {}
        prefix = next(n for n in tensors if n.endswith(TOKEN_VECTORS)).removesuffix(TOKEN_VECTORS)
        for name in tensors:
            layer, _, part = name.removeprefix(prefix).rpartition(".")
            if name.startswith(prefix):
                weights[f"{layer}.{_OLD_NAMES.get(part, part)}"] = tensors[name].astype(np.float32)
        return weights
