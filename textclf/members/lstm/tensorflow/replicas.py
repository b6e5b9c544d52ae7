"""The devices and workers that train one network together, on tf.distribute.

Each device has its own plain variables, and the strategy only places work and sums over replicas.
Mirrored variables would copy the whole embedding table for every lookup.
"""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Self, TypeVar

import numpy as np
import tensorflow as tf

from textclf.config import Config
from textclf.errors import WorkerLost
from textclf.members.epochs.stepping import Step
from textclf.members.lstm.tensorflow import muffled, runtime
from textclf.members.lstm.tensorflow.optimizer import Gradients
from textclf.system import console, process
from textclf.system.cluster import Launcher

T = TypeVar("T")
# Slurm jobs that share a node need different ports.
_FIRST_PORT, _PORTS_A_JOB, _PORT_RANGES = 20_000, 16, 750
_NOMINAL_GPUS = 4096  # The resolver insists on dealing out GPUs, which Slurm has done.
_QUOTED_CHARACTERS = 300


class Replicas:
    """All copies of the network in a job. Without a strategy, there is one."""

    def __init__(self, strategy: Any = None) -> None:
        self._strategy = strategy
        self.devices: tuple[str, ...] = strategy.extended.worker_devices if strategy else ("",)
        self.count: int = strategy.num_replicas_in_sync if strategy else 1
        self.workers = self.count // len(self.devices)
        self.rank = 0  # 0 is the chief
        if strategy:
            self._ids = strategy.experimental_distribute_values_from_function(
                lambda context: context.replica_id_in_sync_group
            )
            self.rank = strategy.experimental_local_results(self._ids)[0] // len(self.devices)
        self._sum_over_workers = tf.function(self._sum, autograph=False, reduce_retracing=True)
        self._average: Callable[..., tuple[Gradients, tf.Tensor]] | None = None

    @classmethod
    def local(cls, device: str) -> Self:
        """Take every device of the kind that `device` is."""
        devices = tf.config.list_logical_devices("GPU" if "GPU" in device else "CPU")
        if len(devices) < 2:
            return cls()
        names = [logical.name for logical in devices]
        return cls(tf.distribute.MirroredStrategy(names, tf.distribute.ReductionToOneDevice()))

    @classmethod
    def connect(cls, config: Config, launcher: Launcher) -> Self:
        """Wait for the other workers. Nothing else may have used TensorFlow yet."""
        runtime.configure(config)
        if launcher == "Slurm":
            os.environ["TF_CONFIG"] = _tf_config_from_slurm()
        resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()
        jobs = resolver.cluster_spec().as_dict()
        addresses = [address for job in jobs.values() for address in job]
        console.say(f"Waiting for {len(addresses)} workers: {', '.join(addresses)}.")
        with process.killable(), watching_workers(), muffled():
            return cls(tf.distribute.MultiWorkerMirroredStrategy(resolver))

    def run(self, function: Callable[..., T], *arguments: Any) -> list[T]:
        """Call `function` on each of this worker's devices, with that device's number first."""
        if not self._strategy:
            return [function(0, *arguments)]
        results: dict[int, T] = {}

        def replica(id_: int) -> None:
            results[id_] = function(id_ % len(self.devices), *arguments)

        self._strategy.run(replica, (self._ids,))
        return [results[id_] for id_ in sorted(results)]

    def from_chief(self, values: np.ndarray) -> np.ndarray:
        """Return the chief's array, which has the same shape and type on every worker."""
        if self.workers == 1:
            return values
        flat = values.ravel() if self.rank == 0 else np.zeros(values.size, values.dtype)
        return self._sum_over_workers(tf.constant(flat)).numpy().reshape(values.shape)

    def share(self, value: Any = None) -> Any:
        """Return the chief's value, through JSON. Every worker waits for the others here."""
        encoded = np.frombuffer(json.dumps(value).encode(), np.uint8).astype(np.float32)
        size = int(self.from_chief(np.array(len(encoded), np.float64)))
        return json.loads(self.from_chief(np.resize(encoded, size)).astype(np.uint8).tobytes())

    def average(
        self, step: Step, dense: np.ndarray, ids: np.ndarray, rows: np.ndarray, vocabulary: int
    ) -> tuple[Step, np.ndarray, np.ndarray, np.ndarray]:
        """Average gradients that are NumPy arrays over the workers, which have one device each."""
        if self._average is None:

            def replica(_: int, gradients: Gradients, figures: tf.Tensor) -> Any:
                return all_reduce(gradients, figures, True, vocabulary)

            any_rows = tf.TensorSpec([None], tf.int32), tf.TensorSpec([None, rows.shape[1]])
            signature = [
                Gradients({"all": tf.TensorSpec(dense.shape)}, *any_rows),
                tf.TensorSpec([len(step)]),
            ]
            self._average = tf.function(
                lambda *inputs: self.run(replica, *inputs)[0], signature, autograph=False
            )
        mean, figures = self._average(
            Gradients({"all": dense}, ids, rows), np.array(step, np.float32)
        )
        return read_step(figures), mean.dense["all"].numpy(), mean.ids.numpy(), mean.rows.numpy()

    def _sum(self, values: tf.Tensor) -> tf.Tensor:
        def replica(number: int) -> tf.Tensor:
            addend = tf.zeros_like(values) if number else tf.identity(values)
            return tf.distribute.get_replica_context().all_reduce("SUM", addend)

        return self.run(replica)[0]


def all_reduce(
    gradients: Gradients, figures: tf.Tensor, is_first_device: bool, vocabulary: int
) -> tuple[Gradients, tf.Tensor]:
    """Average over all replicas' documents. Of the embedding, only the rows in use travel.

    figures: float32[4], the fields of this worker's `Step`, which come back for all workers
    """
    context, documents = tf.distribute.get_replica_context(), figures[1]
    sums = tf.concat([figures[:1] * documents, figures[1:]], 0)
    if not is_first_device:  # A worker's figures count once, however many devices it has.
        sums = tf.zeros_like(sums)
    flat = [tf.reshape(value, [-1]) * documents for value in gradients.dense.values()]
    shape = tf.constant([vocabulary, gradients.rows.shape[1]], tf.int64)
    rows = tf.IndexedSlices(gradients.rows * documents, tf.cast(gradients.ids, tf.int64), shape)
    packed, rows = context.all_reduce("SUM", [tf.concat([sums, *flat], 0), rows])
    sums, *flat = tf.split(packed, [len(Step._fields), *(value.shape[0] for value in flat)])
    share = 1 / sums[1]
    dense = {
        name: tf.reshape(total * share, value.shape)
        for (name, value), total in zip(gradients.dense.items(), flat, strict=True)
    }
    mean = Gradients(dense, tf.cast(rows.indices, tf.int32), rows.values * share)
    return mean, tf.concat([sums[:1] * share, sums[1:]], 0)


def read_step(figures: tf.Tensor) -> Step:
    """Turn the figures that `all_reduce` returns into a `Step`."""
    loss, documents, tokens, is_last = figures.numpy().tolist()
    return Step(loss, round(documents), round(tokens), bool(is_last))


def _tf_config_from_slurm() -> str:
    port = _FIRST_PORT + int(os.environ.get("SLURM_JOB_ID", 0)) % _PORT_RANGES * _PORTS_A_JOB
    resolver = tf.distribute.cluster_resolver.SlurmClusterResolver(
        port_base=port, gpus_per_node=_NOMINAL_GPUS, gpus_per_task=1, auto_set_gpu=False
    )
    cluster = resolver.cluster_spec().as_dict()  # which also works out the task
    kind, index = resolver.get_task_info()
    task = {"type": kind, "index": index}
    return json.dumps({"cluster": cluster, "task": task})


@contextmanager
def watching_workers() -> Iterator[None]:
    """Turn TensorFlow's errors inside the block into the message for a lost worker."""
    try:
        yield
    except tf.errors.OpError as error:
        raise WorkerLost(
            "Lost touch with another worker, whose own log may say why. Check that all of them "
            "can reach each other's ports. TensorFlow said: "
            f"{error.message.strip()[-_QUOTED_CHARACTERS:]}"
        ) from error
