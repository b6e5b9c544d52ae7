"""The fine-tuned encoder. It is trained in a process of its own, which alone imports PyTorch."""

import math
from dataclasses import dataclass, replace
from functools import partial
from importlib import metadata
from typing import TYPE_CHECKING

from textclf.config import Keys
from textclf.errors import ConfigError, TextclfError, require
from textclf.members.base import (
    Between,
    CorpusSize,
    Fitted,
    SearchSpace,
    Workplace,
)
from textclf.members.descriptions import check_descriptions
from textclf.members.encoder.member import TunedMember, TuningSettings
from textclf.members.encoder.transformer import (
    ENGLISH,
    EXPORTER_PACKAGES,
    MULTILINGUAL,
    NAME_KEY,
    USUAL_TOKENS,
    Transformer,
)
from textclf.system import log
from textclf.system.cards import pytorch_trial, uses_card
from textclf.system.child import ChildDied, call_in_child

if TYPE_CHECKING:
    from textclf.datasets.dataset import Dataset

_CUDNN_PACKAGES = ("nvidia-cudnn-cu12", "nvidia-cudnn-cu13")
_SMALL_BATCH, _BATCH, _MANY_DOCUMENTS = 16, 32, 20_000
_STEPS, _TOKENS = 4000, 2_500_000  # in all, unless the fewest epochs take more
_FEWEST_EPOCHS, _MOST_EPOCHS = 3, 10
_RATE, _RATE_WIDTH = 2e-4, 384  # A model twice as wide gets a quarter of this rate.


@dataclass(frozen=True)
class TunedTrainer(TuningSettings):
    """Fine-tunes a transformer."""

    def check(self, typed: Keys) -> None:
        """Refuse a missing package, a model that cannot be had, and an earlier run."""

        check_descriptions(self.descriptions)
        for package in (*EXPORTER_PACKAGES, "onnx", "onnxruntime"):
            require(package, extra="encoder")
        if all(any(metadata.distributions(name=name)) for name in _CUDNN_PACKAGES):
            log.warn(
                "TensorFlow's and PyTorch's CUDA libraries are both installed, and one has "
                "overwritten the other's cuDNN and NCCL. If the GPU fails, make an environment "
                "without the gpu extra, and run there: pip install '.[encoder]'"
            )
        if typed.get("train.start_from"):
            raise ConfigError(
                "An encoder starts from its pretrained weights, and not from an earlier run. "
                "Leave train.start_from out, and train on both corpora together."
            )
        if self.name:
            Transformer.find(self.name).check_exportable()
        if self.device == "gpu":
            uses_card(pytorch_trial(self.cores), self.device)

    def choose_keys(self, size: CorpusSize, typed: Keys) -> Keys:
        """Choose the model by language, and the length of training by the corpus's size."""
        batch_size = _BATCH if size.documents >= _MANY_DOCUMENTS else _SMALL_BATCH
        steps = math.ceil(size.documents / typed.get("train.batch_size", batch_size))
        tokens = min(size.tokens, size.documents * (self.max_tokens or USUAL_TOKENS))
        epochs = min(round(_STEPS / steps), _TOKENS // tokens, _MOST_EPOCHS)
        width = Transformer.find(self.name).width if self.name else _RATE_WIDTH
        return {
            NAME_KEY: ENGLISH if size.is_english else MULTILINGUAL,
            "train.batch_size": batch_size,
            "train.epochs": max(epochs, _FEWEST_EPOCHS),
            "train.learning_rate": _RATE * min(_RATE_WIDTH / width, 1) ** 2,
        }

    def search_space(self) -> SearchSpace:
        """Vary the rate and the weight of rare labels."""
        rate = self.learning_rate
        return {
            "train.learning_rate": Between(rate / 4, rate * 3, is_logarithmic=True),
            "train.rare_label_weight": Between(0.0, 0.5),
        }

    def fit(self, train: "Dataset", valid: "Dataset", place: Workplace) -> Fitted:
        """Go through the epochs in another process, and return the best one's encoder."""
        has_card = uses_card(pytorch_trial(self.cores), self.device)
        settled = replace(self, device="gpu" if has_card else "cpu")
        try:
            sent = replace(place, monitor=replace(place.monitor, after_epoch=None), cluster=None)
            fitted, earlier_seconds = call_in_child(
                partial(_fine_tune, settled, train, valid, sent)
            )
        except ChildDied as error:
            raise TextclfError(
                f"The encoder's training process ended with status {error}. If it was killed "
                "for memory, try again with a lower train.max_batch_tokens, such as 1024."
            ) from None
        if earlier_seconds:
            place.monitor.stopwatch.add(earlier_seconds)
        return fitted


def _fine_tune(
    trainer: TunedTrainer, train: "Dataset", valid: "Dataset", place: Workplace
) -> tuple[Fitted, float]:
    """Return the result, and the seconds that the run took before a stop."""
    from textclf.members.encoder.pytorch.fitting import fine_tune

    return fine_tune(trainer, train, valid, place), place.monitor.stopwatch.earlier_seconds


MEMBER, TRAINER = TunedMember, TunedTrainer
