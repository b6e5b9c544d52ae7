"""The devices and workers that train one network together, on tf.distribute.

Each device has its own plain variables, and the strategy only places work and sums over replicas.
Mirrored variables would copy the whole embedding table for every lookup.
"""

import json
import os
from collections.abc import Callable
from typing import Any, Self, TypeVar

import numpy as np
import tensorflow as tf

from textclf.errors import ConfigError, WorkerLost
from textclf.members.epochs.learner import Step
from textclf.members.lstm.settings import KernelSettings
from textclf.members.lstm.tensorflow import muffled, runtime
from textclf.members.lstm.tensorflow.failures import explained
from textclf.members.lstm.tensorflow.optimizer import Gradients
from textclf.system import log, process
from textclf.system.cluster import Launcher, slurm_tf_config

T = TypeVar("T")
_Options = tf.distribute.experimental.CommunicationOptions
_Implementation = tf.distribute.experimental.CommunicationImplementation
# For messages, which a worker may wait hours for. NCCL would keep its card spinning meanwhile.
_OVER_GRPC = _Options(implementation=_Implementation.RING)
_ROLL_CALL_KEY = 1 << 30  # of a collective op and its group, far above those of the strategy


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
        summing = (
            tf.distribute.NcclAllReduce if "GPU" in device else tf.distribute.ReductionToOneDevice
        )
        return cls(tf.distribute.MirroredStrategy(names, summing()))

    @classmethod
    def connect(cls, settings: KernelSettings, launcher: Launcher) -> Self:
        """Wait for the other workers. Nothing else may have used TensorFlow yet."""
        has_gpus = runtime.configure(settings).device != runtime.HOST
        gpus = len(tf.config.get_visible_devices("GPU")) if has_gpus else 0
        if launcher == "Slurm":
            os.environ["TF_CONFIG"] = slurm_tf_config()
        resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()
        jobs = resolver.cluster_spec().as_dict()
        addresses = [address for job in jobs.values() for address in job]
        log.info(f"Waiting up to an hour for {len(addresses)} workers: {', '.join(addresses)}.")
        options = _Options(implementation=_Implementation.NCCL) if gpus else None
        with process.killable(), explained(has_workers=True), muffled():
            try:
                strategy = tf.distribute.MultiWorkerMirroredStrategy(resolver, options)
            except tf.errors.DeadlineExceededError as error:
                raise WorkerLost(
                    "Not all workers had started after an hour, which is as long as TensorFlow "
                    "waits. Check that they can reach each other's ports, and launch all again."
                ) from error
            counts = _roll_call(gpus, len(addresses))
        if len(set(counts)) > 1:
            raise ConfigError(
                f"The workers have {', '.join(map(str, counts))} usable GPUs, and all need the "
                "same number. Choose cards with CUDA_VISIBLE_DEVICES, or give all device=cpu."
            )
        return cls(strategy)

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
        return Step.of(figures), mean.dense["all"].numpy(), mean.ids.numpy(), mean.rows.numpy()

    def _sum(self, values: tf.Tensor) -> tf.Tensor:
        def replica(number: int) -> tf.Tensor:
            addend = tf.zeros_like(values) if number else tf.identity(values)
            return tf.distribute.get_replica_context().all_reduce("SUM", addend, _OVER_GRPC)

        return self.run(replica)[0]


def all_reduce(
    gradients: Gradients, figures: tf.Tensor, is_first_device: bool, vocabulary: int
) -> tuple[Gradients, tf.Tensor]:
    """Average over all replicas' documents. Of the embedding, only the rows in use travel.

    figures: float32[4], the fields of this worker's `Step` with this device's share of the loss.
        They come back for all workers.
    """
    context, documents = tf.distribute.get_replica_context(), figures[1]
    sums = tf.concat([figures[:1] * documents, figures[1:]], 0)
    if not is_first_device:  # A worker's counts count once, however many devices it has.
        sums *= tf.one_hot(0, len(Step._fields))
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


def _roll_call(number: int, workers: int) -> list[int]:
    """Gather a number from each worker's CPU. The strategy's own sums assume equal workers."""
    with tf.device(runtime.HOST):
        numbers = tf.raw_ops.CollectiveGatherV2(
            input=tf.constant([number]),
            group_size=workers,
            group_key=_ROLL_CALL_KEY,
            instance_key=_ROLL_CALL_KEY,
            ordering_token=[],
        )
    return numbers.numpy().tolist()
