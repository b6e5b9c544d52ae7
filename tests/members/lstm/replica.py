"""Train on fixed global batches as a replicas, and save the weights. Run by test_replicas.py."""

import sys

import numpy as np

from tests.members.lstm import test_network
from tests.members.lstm.test_network import VOCABULARY, batch
from textclf.members.epochs.learner import Batch
from textclf.members.lstm.settings import KernelSettings
from textclf.members.lstm.tensorflow.replicas import Replicas
from textclf.system import cluster, process


def trained(replicas, kernel):
    """The batch of one row leaves a replica with nothing to do."""
    trainer = test_network.trainer(
        kernel, replicas=replicas if replicas.count > 1 else None, max_batch_tokens=16
    )
    steps = []
    for seed, rows in enumerate([8, 7, 1, 5]):
        own = [part[replicas.rank :: replicas.workers] for part in batch(rows, seed)[:3]]
        steps.append(trainer.train(Batch(*own, None) if len(own[0]) else None))
    return trainer, np.array(steps)


if __name__ == "__main__":
    import tensorflow as tf

    process.claim()
    if launcher := cluster.launcher():
        replicas = Replicas.connect(KernelSettings(device="cpu"), launcher)
    else:
        [cpu] = tf.config.list_physical_devices("CPU")
        tf.config.set_logical_device_configuration(
            cpu, [tf.config.LogicalDeviceConfiguration()] * 3
        )
        replicas = Replicas.local("/CPU:0")
    kernel = sys.argv[2]
    trainer, steps = trained(replicas, kernel)
    exchange = replicas._average if kernel == "native" else trainer._last_part
    graph = exchange.get_concrete_function().graph
    shapes = [
        tensor.shape
        for op in graph.get_operations()
        if op.type != "ReadVariableOp"
        for tensor in op.outputs
    ]
    assert not any(shape.rank == 2 and shape[0] == VOCABULARY for shape in shapes)
    for number, network in enumerate([trainer] if kernel == "native" else trainer._networks):
        np.savez(f"{sys.argv[1]}-{replicas.rank}-{number}.npz", steps=steps, **network.weights())
    replicas.share()
