"""The sentence encoder: a transformer as it was published, under a dense layer that learns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

import numpy as np

from textclf.config import Keys
from textclf.errors import ConfigError, require
from textclf.members.base import (
    Between,
    CorpusSize,
    Fitted,
    Guess,
    SearchSpace,
    Trainer,
    Workplace,
    key,
)
from textclf.members.descriptions import check_descriptions, descriptions_of, label_texts
from textclf.members.encoder.embedder import Embedder
from textclf.members.encoder.member import (
    EncoderMember,
    EncoderSettings,
)
from textclf.members.encoder.transformer import (
    ENGLISH,
    MULTILINGUAL,
    NAME_KEY,
    USUAL_TOKENS,
    Transformer,
)
from textclf.members.head import directions
from textclf.scoring.guesses import count_near_best, deviations, standardise
from textclf.scoring.scores import Scores
from textclf.system import log
from textclf.system.folders import files_in
from textclf.system.storage import version_of
from textclf.text.pretrained import VECTORS_KEY
from textclf.text.texts import Texts, rebatch

if TYPE_CHECKING:
    from textclf.datasets.dataset import Dataset

_PACKAGES = ("onnx", "onnxruntime")
_MOST_TOKENS = 2_000_000  # past which encoding takes longer than all the rest, and adds little
_TRAINED_LENGTH = 128  # tokens, of both default models. Reading more doubles the time for nothing.
_CHUNK_DOCUMENTS = 128
# A text fits no description unless it comes this share of the way from a usual one to the best.
_LEAST_FIT, _USUAL_QUANTILE = 0.55, 0.3
_MISFIT_COST = 20  # in logits, for the whole way
# Models that live side by side share an embedder, and so what it has made of some texts.
_in_use: WeakValueDictionary[tuple[object, ...], Embedder] = WeakValueDictionary()
_MEMBERS_TO_TYPE = "'model.members=[network,sentences]'"


class SentenceMember(EncoderMember):
    """A text's vector, scored by the labels' examples and by its likeness to their names."""

    title = "sentence encoder"
    main_file = "sentences.onnx"

    def from_vectors(self, vectors: np.ndarray) -> Scores:
        """Return the logits, which depend on a vector's direction alone."""
        return super().from_vectors(directions(vectors))


@dataclass(frozen=True)
class SentenceTrainer(Trainer, EncoderSettings):
    """Encodes each text once for all folds, and fits the dense layer."""

    cost: float = key("encoder.cost")
    adapts: bool = key("train.adapt")

    def check(self, typed: Keys) -> None:
        """Refuse what the user asked for and cannot have. A recipe does without it instead."""

        check_descriptions(self.descriptions)
        if {"model.members", NAME_KEY} & typed.keys():
            for package in _PACKAGES:
                require(package, extra="onnx")
            if self.name:
                _runnable(self.name)

    def obstacle(self, size: CorpusSize, typed: Keys) -> str | None:
        """Do without it if its runtime or its model cannot be had, or on a large corpus."""
        if not all(map(find_spec, _PACKAGES)):
            return "It needs ONNX Runtime. In textclf's folder, run: pip install '.[onnx]'"
        tokens = min(size.tokens, size.documents * (self.max_tokens or USUAL_TOKENS))
        if tokens > _MOST_TOKENS and not self.name:
            return (
                f"On so large a corpus it is slow and adds little. For it, type {_MEMBERS_TO_TYPE}."
            )
        name = self.name
        if not name and self.adapts:
            name = self.choose_keys(size, typed)[NAME_KEY]
        try:
            _runnable(name or ENGLISH)
        except ConfigError as error:
            if name and name == typed.get(VECTORS_KEY):
                return (
                    f"{VECTORS_KEY}={name} is no whole encoder. For one, type {NAME_KEY}={ENGLISH}."
                )
            return str(error)
        return None

    def choose_keys(self, size: CorpusSize, typed: Keys) -> Keys:
        """Take the model whose token vectors the user chose, or else one for the language."""
        by_language = ENGLISH if size.is_english else MULTILINGUAL
        if name := typed.get(NAME_KEY) or typed.get(VECTORS_KEY):
            return {NAME_KEY: name}
        return {NAME_KEY: by_language, "encoder.max_tokens": _TRAINED_LENGTH}

    def search_space(self) -> SearchSpace:
        """Vary how closely the dense layer follows the examples."""
        return {"encoder.cost": Between(1.0, 100.0, is_logarithmic=True)}

    def fit(self, train: "Dataset", valid: "Dataset", place: Workplace) -> Fitted:
        """Fit the dense layer, and score the validation documents with their cached vectors."""
        from textclf.members.head import fit_head

        encoder = self.name or ENGLISH, self.max_tokens, self.int8 is not False
        embedder = train.memoize((Embedder, *encoder), partial(_embedder, *encoder, self.cores))
        examples, held_out = (
            dataset.cached(encoder, partial(_encode, embedder)) for dataset in (train, valid)
        )
        names = directions(
            embedder.vectors(label_texts(train.labels, descriptions_of(train, self.descriptions)))
        )
        member = SentenceMember(
            embedder, *fit_head(directions(examples), train.truth, names, self.cost)
        )
        blocks = np.split(held_out, range(_CHUNK_DOCUMENTS, len(held_out), _CHUNK_DOCUMENTS))
        logits = (member.from_vectors(block).compact(valid.kept_labels) for block in blocks)
        return Fitted(member, Scores.concatenate(logits))

    def guess(self, described: Sequence[str], texts: Texts, so_far: np.ndarray) -> Guess:
        """Score a text by its likeness to each description, beyond what all of those share."""
        embedder = _embedder(
            self.name or ENGLISH, self.max_tokens, self.int8 is not False, self.cores
        )
        vectors = directions(
            texts.memoize(embedder, lambda t: _encode_texts(embedder, [t], len(t)))
        )
        names = directions(embedder.vectors(described))
        kernel = directions(names - (names if len(names) > 1 else vectors).mean(axis=0)).T
        kernel /= deviations(vectors @ kernel)
        bias, fit = np.zeros(len(names), np.float32), _fit(vectors, names)
        near_best = count_near_best(so_far + standardise(vectors @ kernel))
        return Guess(SentenceMember(embedder, kernel, bias, fit), near_best)


def _fit(vectors: np.ndarray, names: np.ndarray) -> np.ndarray:
    """Return `EncoderMember.fit`, from how near texts come to their best description and to any."""
    likeness = vectors @ names.T
    usual, best = np.quantile(likeness, _USUAL_QUANTILE), np.median(likeness.max(axis=1))
    slope = _MISFIT_COST / max(best - usual, 1e-3)
    least = np.full(len(names), usual + _LEAST_FIT * (best - usual))
    return (slope * np.vstack([names.T, -least])).astype(np.float32)


def _runnable(name: str) -> None:
    transformer = Transformer.find(name)
    if not transformer.published_graph():
        transformer.check_exportable()


def _embedder(name: str, max_tokens: int | None, int8: bool, cores: int) -> Embedder:
    from textclf.members.encoder.graph import frozen_graph

    transformer = Transformer.find(name)
    files = tuple(map(version_of, sorted(files_in(transformer.model.folder))))
    settings = transformer.model.source, files, max_tokens, int8, cores
    if not (embedder := _in_use.get(settings)):
        parts = frozen_graph(transformer, int8), transformer.cutter(max_tokens)
        embedder = _in_use[settings] = Embedder(*parts, transformer.model.source, cores)
    return embedder


def _encode(embedder: Embedder, dataset: "Dataset") -> np.ndarray:
    """Return float32[documents, width]."""
    embedder.cutter.say_how_many_are_cut(map(embedder.cutter, dataset.texts()))
    return _encode_texts(embedder, dataset.pieces(), len(dataset))


def _encode_texts(embedder: Embedder, pieces: Iterable[Texts], count: int) -> np.ndarray:
    blocks = []
    with log.progress("Encoding", count) as advance:
        for chunk in rebatch(pieces, most_rows=_CHUNK_DOCUMENTS):
            blocks.append(embedder.vectors(chunk))
            advance(len(chunk))
    return np.concatenate(blocks)


MEMBER, TRAINER = SentenceMember, SentenceTrainer
