"""The sentence encoder: a transformer as it was published, under a dense layer that learns."""

from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np

from textclf.config import Config, Keys
from textclf.corpus.document import chunked
from textclf.errors import ConfigError, require
from textclf.members.base import (
    Between,
    CorpusSize,
    Hardware,
    MemberTrainer,
    TrainedMember,
    TrainingJob,
)
from textclf.members.encoder.embedder import Embedder
from textclf.members.encoder.member import EncoderMember
from textclf.members.encoder.transformer import ENGLISH, MULTILINGUAL, NAME_KEY, Transformer
from textclf.scoring.scores import Scores
from textclf.system import console
from textclf.text.pretrained import VECTORS_KEY

if TYPE_CHECKING:
    from textclf.shards.folder import Shards

_PACKAGES = ("onnx", "onnxruntime")
_MOST_TOKENS = 2_000_000  # past which encoding takes longer than all the rest, and adds little
_CHUNK_DOCUMENTS = 128
_MEMBERS_TO_TYPE = "'model.members=[network,sentences]'"


class SentenceMember(EncoderMember):
    """A text's vector, scored by the labels' examples and by its likeness to their names."""

    title = "sentence encoder"
    stem = "sentences"

    def from_vectors(self, vectors: np.ndarray) -> np.ndarray:
        """Return the logits, which depend on a vector's direction alone."""
        return super().from_vectors(_directions(vectors))


class SentenceTrainer(MemberTrainer):
    """Encodes each text once for all folds, and fits the dense layer."""

    def check(self, config: Config) -> None:
        """Refuse what the user asked for and cannot have. A recipe does without it instead."""
        from textclf.members.encoder.label_texts import check_descriptions

        check_descriptions(config)
        if {"model.members", NAME_KEY} & config.layers.typed.keys():
            for package in _PACKAGES:
                require(package, extra="onnx")
            if config.encoder.name:
                Transformer.find(config.encoder.name)

    def obstacle(self, config: Config, size: CorpusSize) -> str | None:
        """Do without it if its runtime or its model cannot be had, or on a large corpus."""
        if not all(map(find_spec, _PACKAGES)):
            return "It needs ONNX Runtime. In textclf's folder, run: pip install '.[onnx]'"
        tokens = min(size.tokens, size.documents * config.encoder.max_tokens)
        if tokens > _MOST_TOKENS and not config.encoder.name:
            return (
                f"On so large a corpus it is slow and adds little. For it, type {_MEMBERS_TO_TYPE}."
            )
        name = config.encoder.name
        if not name and config.train.adapt:
            name = self.choose_keys(config, size)[NAME_KEY]
        try:
            Transformer.find(name or ENGLISH)
        except ConfigError as error:
            if name and name == config.layers.typed.get(VECTORS_KEY):
                return (
                    f"{VECTORS_KEY}={name} is no whole encoder. For one, type {NAME_KEY}={ENGLISH}."
                )
            return str(error)
        return None

    def choose_keys(self, config: Config, size: CorpusSize) -> Keys:
        """Take the model whose token vectors the user chose, or else one for the language."""
        by_language = ENGLISH if size.is_english else MULTILINGUAL
        return {NAME_KEY: config.layers.typed.get(VECTORS_KEY) or by_language}

    def search_space(self, config: Config) -> Mapping[str, Between | Sequence[Any]]:
        """Vary how closely the dense layer follows the examples."""
        return {"encoder.cost": Between(1.0, 100.0, is_logarithmic=True)}

    def train(self, job: TrainingJob) -> TrainedMember:
        """Fit the dense layer, and score the validation part with the vectors at hand."""
        from textclf.members.encoder.head import fit_head
        from textclf.members.encoder.label_texts import label_texts

        if SentenceMember.stem not in job.memo:
            job.memo[SentenceMember.stem] = _Vectors(job.shards, job.config)
        vectors, shards = job.memo[SentenceMember.stem], job.shards
        names = _directions(vectors.embedder.vectors(label_texts(shards.labels, job.config)))
        examples, truth = _directions(vectors.of(shards, "train")), shards.truth("train").matrix
        dense = fit_head(examples, truth, names, job.config.encoder.cost)
        member, logits = SentenceMember(vectors.embedder, *dense), Scores(len(shards.labels))
        logits.append(member.from_vectors(vectors.of(shards, "valid")))
        return TrainedMember(member, logits)


class _Vectors:
    """The encoder, with the vector of each text of the training and validation parts."""

    def __init__(self, shards: "Shards", config: Config) -> None:
        from textclf.members.encoder.graph import build_graph

        transformer = Transformer.find(config.encoder.name or ENGLISH)
        cutter = transformer.cutter(config.encoder.max_tokens)
        graph = build_graph(
            transformer, transformer.weights(), int8=config.encoder.int8 is not False
        )
        self.embedder = Embedder(graph, cutter, transformer.model.source, Hardware.of(config).cores)
        self._by_hash: dict[int, np.ndarray] = {}
        cutter.say_how_many_are_cut(cutter(d.text) for d in shards.documents("train", "valid"))
        total = shards.split("train").documents + shards.split("valid").documents
        with console.progress("Encoding", total) as advance:
            for chunk in chunked(shards.documents("train", "valid"), _CHUNK_DOCUMENTS):
                texts = [document.text for document in chunk]
                self._by_hash.update(
                    zip(map(hash, texts), self.embedder.vectors(texts), strict=True)
                )
                advance(len(chunk))

    def of(self, shards: "Shards", part: str) -> np.ndarray:
        """Return float32[documents, width] for a part of any division of those texts."""
        return np.stack([self._by_hash[hash(d.text)] for d in shards.documents(part)])


def _directions(vectors: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors / np.maximum(lengths, np.finfo(np.float32).tiny)


MEMBER, TRAINER = SentenceMember, SentenceTrainer
