"""The fine-tuned encoder. It is trained in a process of its own, which alone imports PyTorch."""

import math
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from importlib import metadata
from typing import TYPE_CHECKING, Any

from textclf.config import Config, Keys
from textclf.errors import ConfigError, TextclfError, require
from textclf.members.base import (
    Between,
    CorpusSize,
    EpochTrainer,
    Hardware,
    StoredMember,
    TrainedMember,
    TrainingJob,
)
from textclf.members.encoder.member import EncoderMember
from textclf.members.encoder.messages import ANSWER, LOGITS, Answer, Request
from textclf.members.encoder.transformer import ENGLISH, MULTILINGUAL, NAME_KEY, Transformer
from textclf.scoring.scores import Scores
from textclf.system import console
from textclf.system.cluster import Launcher, Workers
from textclf.system.folders import workspace

if TYPE_CHECKING:
    from textclf.shards.folder import Shards

_PROGRAM = "textclf.members.encoder.pytorch"
_ANSWER_FOLDER = ".encoder.partial"
_CUDNN_PACKAGES = ("nvidia-cudnn-cu12", "nvidia-cudnn-cu13")
_SMALL_BATCH, _BATCH, _MANY_DOCUMENTS = 16, 32, 20_000
_STEPS, _TOKENS = 4000, 2_500_000  # in all, unless the fewest epochs take more
_FEWEST_EPOCHS, _MOST_EPOCHS = 3, 10
_RATE, _RATE_WIDTH = 2e-4, 384  # A model twice as wide gets a quarter of this rate.


class TunedMember(EncoderMember):
    """A transformer whose layers have learnt the labels."""

    title = "fine-tuned encoder"
    stem = "encoder"
    is_data_hungry = True


class TunedTrainer(EpochTrainer):
    """Starts the training process, and reads back what it leaves."""

    shape_keys = ()
    shares_work = False

    def check(self, config: Config) -> None:
        """Refuse a missing package, a model that cannot be had, and an earlier run."""
        from textclf.members.encoder.label_texts import check_descriptions

        check_descriptions(config)
        for package in ("torch", "transformers", "onnx", "onnxruntime"):
            require(package, extra="encoder")
        if all(any(metadata.distributions(name=name)) for name in _CUDNN_PACKAGES):
            console.warn(
                "TensorFlow's and PyTorch's CUDA libraries are both installed, and one has "
                "overwritten the other's cuDNN and NCCL. If the GPU fails, make an environment "
                "without the gpu extra, and run there: pip install '.[encoder]'"
            )
        if config.train.start_from:
            raise ConfigError(
                "An encoder starts from its pretrained weights, and not from an earlier run. "
                "Leave train.start_from out, and train on both corpora together."
            )
        if config.encoder.name:
            Transformer.find(config.encoder.name)

    def choose_keys(self, config: Config, size: CorpusSize) -> Keys:
        """Choose the model by language, and the length of training by the corpus's size."""
        batch_size = _BATCH if size.documents >= _MANY_DOCUMENTS else _SMALL_BATCH
        steps = math.ceil(size.documents / config.given().get("train.batch_size", batch_size))
        tokens = min(size.tokens, size.documents * config.encoder.max_tokens)
        epochs = min(round(_STEPS / steps), _TOKENS // tokens, _MOST_EPOCHS)
        width = Transformer.find(config.encoder.name).width if config.encoder.name else _RATE_WIDTH
        return {
            NAME_KEY: ENGLISH if size.is_english else MULTILINGUAL,
            "train.batch_size": batch_size,
            "train.epochs": max(epochs, _FEWEST_EPOCHS),
            "train.learning_rate": _RATE * min(_RATE_WIDTH / width, 1) ** 2,
        }

    def search_space(self, config: Config) -> Mapping[str, Between | Sequence[Any]]:
        """Vary the rate and the weight of rare labels."""
        rate = config.train.learning_rate
        return {
            "train.learning_rate": Between(rate / 4, rate * 3, is_logarithmic=True),
            "train.rare_label_weight": Between(0.0, 0.5),
        }

    def train(self, job: TrainingJob) -> TrainedMember:
        """Go through the epochs, and return the best one's encoder."""
        with workspace(job.checkpoints.folder / _ANSWER_FOLDER) as folder:
            status = _run(Request.of(job, folder))
            if not (folder / ANSWER).exists():
                raise TextclfError(
                    f"The encoder's training process ended with status {status}. If it was killed "
                    "for memory, try again with a lower train.max_batch_tokens, such as 1024."
                )
            answer = Answer.read(folder / ANSWER)
            if not answer.history:
                raise TextclfError(answer.error)
            if answer.earlier_seconds:
                job.stopwatch.add(answer.earlier_seconds)
            stored = StoredMember(
                folder, job.shards.labels, job.config.model, Hardware.of(job.config)
            )
            settled = {"train.epochs": answer.history.best_epoch, "encoder.int8": answer.int8}
            logits = Scores.load(folder / LOGITS)
            return TrainedMember(TunedMember.load(stored), logits, answer.history, settled)

    def connect(self, config: Config, launcher: Launcher) -> AbstractContextManager[Workers]:
        """Refuse several workers."""
        raise _one_worker_only(launcher)

    def assist(self, config: Config, shards: "Shards", workers: Workers) -> None:
        """Refuse several workers."""
        raise _one_worker_only("The job")


def _one_worker_only(subject: object) -> ConfigError:
    return ConfigError(
        f"{subject} names several workers, and an encoder trains on one. Launch a single task."
    )


def _run(request: Request) -> int:
    """Return the training process's status. It lives only as long as its input stays open."""
    command = [sys.executable, "-m", _PROGRAM, *(["--quiet"] if console.is_quiet() else [])]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as child:
        assert child.stdin
        try:
            child.stdin.write(request.model_dump_json().encode() + b"\n")
            child.stdin.flush()
            return child.wait()
        except BaseException:  # Let it save a checkpoint.
            child.terminate()
            child.wait()
            raise


MEMBER, TRAINER = TunedMember, TunedTrainer
