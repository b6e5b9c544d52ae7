"""The network as a TensorFlow SavedModel, without cuDNN so that it runs on any device."""

from pathlib import Path

import numpy as np
import tensorflow as tf

from textclf.members.lstm.engines import Engine
from textclf.members.lstm.tensorflow.network import Network
from textclf.members.lstm.tensorflow.runtime import HOST, Runtime
from textclf.members.lstm.weights import Weights, architecture_of


def write_saved_model(weights: Weights, folder: Path) -> Engine:
    """Write a SavedModel, and return the copy on disk as an engine, for checking."""
    network = Network(architecture_of(weights), weights, Runtime(device=""), max_tokens=0)
    module = tf.Module()
    module.weights = dict(network.variables)
    inputs = [
        tf.TensorSpec([None, None], tf.int32, "ids"),
        tf.TensorSpec([None], tf.int32, "lengths"),
    ]
    module.serve = tf.function(
        lambda ids, lengths: {"logits": network.inference(ids, lengths)}, inputs, autograph=False
    )
    tf.saved_model.save(module, str(folder), module.serve)
    with tf.device(HOST):
        loaded = tf.saved_model.load(str(folder))

    def logits(ids: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        signature = loaded.signatures["serving_default"]
        with tf.device(HOST):  # A GPU may round its products to TF32.
            return signature(ids=tf.constant(ids), lengths=tf.constant(lengths))["logits"].numpy()

    return Engine("tensorflow", logits)
