"""Train on fixed global batches as a replicas, and save the weights. Run by test_team.py."""

import sys

import numpy as np

from tests.members.lstm.test_network import LABELS, LONGEST, MODEL, VOCABULARY, batch, weights
from textclf.config import Config, TrainConfig
from textclf.members.lstm.tensorflow.network import Network
from textclf.members.lstm.tensorflow.pipeline import Batch
from textclf.members.lstm.tensorflow.replicas import Replicas
from textclf.members.lstm.tensorflow.runtime import Runtime
from textclf.members.lstm.tensorflow.step import Trainer
from textclf.system import cluster, process


def trained(replicas):
    """The batch of one row leaves a replica with nothing to do."""
    network = Network(MODEL, weights(), Runtime(), LONGEST)
    trainer = Trainer(
        network, TrainConfig(max_batch_tokens=16), np.full(LABELS, 0.2), 10, 0, replicas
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
        replicas = Replicas.connect(Config(device="cpu"), launcher)
    else:
        [cpu] = tf.config.list_physical_devices("CPU")
        tf.config.set_logical_device_configuration(
            cpu, [tf.config.LogicalDeviceConfiguration()] * 3
        )
        replicas = Replicas.local("/CPU:0")
    trainer, steps = trained(replicas)
    graph = trainer._apply.get_concrete_function().graph
    shapes = [
        tensor.shape
        for op in graph.get_operations()
        if op.type != "ReadVariableOp"
        for tensor in op.outputs
    ]
    assert not any(shape.rank == 2 and shape[0] == VOCABULARY for shape in shapes)
    for number, network in enumerate(trainer._networks):
        np.savez(f"{sys.argv[1]}-{replicas.rank}-{number}.npz", steps=steps, **network.weights())
    replicas.share()
