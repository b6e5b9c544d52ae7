"""The network's trainer. It imports TensorFlow only once that is needed."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from textclf.config import Config, Keys
from textclf.errors import require
from textclf.members.base import Between, CorpusSize, EpochTrainer, TrainedMember, TrainingJob
from textclf.members.lstm.adapting import choose_keys
from textclf.members.lstm.kernels import is_likely_native, native_precision
from textclf.system.cluster import Launcher, Workers

if TYPE_CHECKING:
    from textclf.shards.folder import Shards


class LSTMTrainer(EpochTrainer):
    """Trains the network from the TFRecord shards, on one device or many."""

    shape_keys = ("model.embedding_size", "model.units", "model.bidirectional", "model.pooling")

    def check(self, config: Config) -> None:
        """Refuse an install without TensorFlow, and device=gpu without a usable GPU."""
        require("tensorflow")
        if config.device == "gpu":
            from textclf.members.lstm.tensorflow import runtime

            runtime.configure(config)

    def get_ready(self, config: Config) -> None:
        """Have the native kernel compiled meanwhile, if this machine has not done that yet."""
        if is_likely_native(config):
            from textclf.native.cache import compile_in_background, is_cached

            precision = native_precision(config)
            if not (is_cached(f"add_gradients-{precision}") and is_cached("predict")):
                compile_in_background("textclf.members.lstm.native", precision)

    def choose_keys(self, config: Config, size: CorpusSize) -> Keys:
        """Choose the batch size, the epochs, the pooling and the regularisation."""
        return choose_keys(config, size)

    def search_space(self, config: Config) -> Mapping[str, Between | Sequence[Any]]:
        """Vary the rate, the length of training, the regularisation and the shape."""
        epochs = config.train.epochs
        return {
            "train.learning_rate": Between(1e-3, 2e-2, is_logarithmic=True),
            "train.epochs": sorted({max(epochs // 2, 1), epochs, epochs + max(epochs // 2, 1)}),
            "train.rare_label_weight": Between(0.0, 0.5),
            "model.dropout": Between(0.0, 0.6),
            "model.word_dropout": Between(0.0, 0.4),
            "model.embedding_dropout": Between(0.0, 0.5),
            "model.units": sorted({64, 128, 256, config.model.units}),
            "model.bidirectional": (False, True),
        }

    def train(self, job: TrainingJob) -> TrainedMember:
        """Go through the epochs, and return the best one's network."""
        with job.stopwatch.stage("start-up"):
            from textclf.members.lstm.loop import fit
            from textclf.members.lstm.tensorflow.failures import explained

        with explained(has_workers=job.workers is not None):
            return fit(job)

    def import_framework(self) -> Mapping[str, str]:
        """Import TensorFlow."""
        from textclf.members.lstm.tensorflow import ENVIRONMENT

        return ENVIRONMENT

    @contextmanager
    def connect(self, config: Config, launcher: Launcher) -> Iterator[Workers]:
        """Join the other workers through tf.distribute."""
        from textclf.members.lstm.tensorflow.failures import explained
        from textclf.members.lstm.tensorflow.replicas import Replicas

        replicas = Replicas.connect(config, launcher)
        with explained(has_workers=True):
            yield replicas

    def assist(self, config: Config, shards: "Shards", workers: Workers) -> None:
        """Train beside the chief."""
        from textclf.members.lstm.loop import assist

        assist(config, shards, workers)
