"""What can be shown of the GPU path without a card. `make gpu-check` does the rest."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import keras
import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework import kernels

from tests.helpers import ROOT, TINY, demo_rows, shard, write_jsonl
from tests.members.lstm.emulation import cudnn_rnn
from tests.members.lstm.test_network import LABELS, LONGEST, MODEL, batch, weights
from textclf.config import make_config
from textclf.errors import ConfigError, TextclfError, WorkerLost
from textclf.jobs.train import train_here
from textclf.members.base import Hardware
from textclf.members.checkpoints import Checkpoints
from textclf.members.epochs.learner import Schedule
from textclf.members.lstm.engines import Engine, weights_engine
from textclf.members.lstm.member import LSTMMember
from textclf.members.lstm.settings import KernelSettings, card_trial
from textclf.members.lstm.tensorflow import runtime
from textclf.members.lstm.tensorflow.failures import explained
from textclf.members.lstm.tensorflow.learner import KerasLearner
from textclf.members.lstm.tensorflow.network import Network
from textclf.members.lstm.tensorflow.replicas import Replicas
from textclf.members.lstm.tensorflow.runtime import Runtime
from textclf.system import cards

DROPOUT = {"dropout": 0.1, "word_dropout": 0.1, "embedding_dropout": 0.1}
SHAPES = [{}, {"pooling": "mean_max"}, {"pooling": "attention", "bidirectional": True}]
SIZED_BY_THEIR_VALUES = {"Unique", "UniqueV2", "Where", "DynamicPartition"}
WITHOUT_PLACE = {"Const", "Placeholder", "Identity", "NoOp"}


@pytest.fixture(autouse=True)
def _gpu_work_runs_on_the_cpu():
    earlier = tf.config.get_soft_device_placement()
    tf.config.set_soft_device_placement(True)
    yield
    tf.config.set_soft_device_placement(earlier)


def trainer(model=MODEL, precision="float32", **settings):
    network = Network(model, weights(model), Runtime("/GPU:0", "cudnn", 1, precision), LONGEST)
    return KerasLearner(network, Schedule(**settings), np.full(LABELS, 0.2), 100, 0)


def operations(function):
    return function.get_concrete_function().graph.get_operations()


def gpu_kernel(op):
    """Return the GPU kernel that TensorFlow has registered for an op and its types, or None."""
    for kernel in kernels.get_registered_kernels_for_op(op.type).kernel:
        fits = (
            op.node_def.attr[c.name].type in c.allowed_values.list.type
            for c in kernel.constraint
            if c.allowed_values.list.type
        )
        if kernel.device_type in ("GPU", "DEFAULT") and all(fits):
            return kernel
    return None


def is_on_host(op, arguments, index):
    """Tell whether an op keeps one of its inputs or outputs in the host's memory."""
    if "CPU" in op.device or op.type in WITHOUT_PLACE:
        return True
    attributes = op.node_def.attr
    names = [
        argument.name
        for argument in arguments
        for _ in range(attributes[argument.number_attr].i if argument.number_attr else 1)
    ]
    return names[index] in gpu_kernel(op).host_memory_arg


def waits(ops):
    """Name each place at which the host would wait for the GPU, or work in its stead."""
    working = [op for op in ops if op.type not in WITHOUT_PLACE]
    on_gpu = [op for op in working if "CPU" not in op.device]
    if found := [
        op.name for op in on_gpu if op.type in SIZED_BY_THEIR_VALUES or not gpu_kernel(op)
    ]:
        return found
    found = []
    for op in working:
        for index, tensor in enumerate(op.inputs):
            while tensor.op.type == "Identity":
                tensor = tensor.op.inputs[0]
            is_at_hand = is_on_host(tensor.op, tensor.op.op_def.output_arg, tensor.value_index)
            if is_on_host(op, op.op_def.input_arg, index) and not is_at_hand:
                found.append(f"{op.name} for {tensor.name}")
    return found


needs_kernels = pytest.mark.skipif(
    not tf.test.is_built_with_cuda(), reason="no GPU kernels in this build"
)


@needs_kernels
@pytest.mark.parametrize(
    "work",
    [
        lambda ids: tf.unique(ids),
        lambda ids: tf.reverse_sequence(ids[None], [1], 1, 0),
        lambda ids: tf.fill([tf.cast(tf.reduce_sum(tf.cast(ids, tf.float32)), tf.int32)], 0.0),
    ],
)
def test_a_wait_is_found_where_there_is_one(work):
    def on_gpu(ids):
        with tf.device("/GPU:0"):
            return work(ids)

    assert waits(
        operations(tf.function(on_gpu, [tf.TensorSpec([None], tf.int32)], autograph=False))
    )


@needs_kernels
@pytest.mark.parametrize("shape", SHAPES)
def test_a_step_is_one_graph_in_which_the_host_never_waits(shape):
    ours = trainer(replace(MODEL, **(shape | DROPOUT)), "float32", rare_label_weight=0.5)
    for function, is_training in ((ours._last_part, True), (ours.network._infer, False)):
        ops = operations(function)
        assert waits(ops) == []
        kinds = {op.type for op in ops}
        assert ("CudnnRNNBackpropV3" in kinds, "ResourceApplyAdam" in kinds) == (is_training,) * 2
        forward = next(op for op in ops if op.type == "CudnnRNNV3")
        assert (forward.get_attr("time_major"), forward.get_attr("is_training")) == (
            True,
            is_training,
        )
        assert forward.get_attr("T") == "float32"
        assert "GPU" in forward.device


@pytest.fixture
def emulated(monkeypatch):
    monkeypatch.setattr(tf.raw_ops, "CudnnRNNV3", cudnn_rnn)


def test_the_emulation_reads_the_weights_as_keras_hands_them_to_cudnn(emulated, monkeypatch):
    inputs = np.random.default_rng(0).normal(size=(3, 4, 6)).astype("float32")
    layers = [keras.layers.LSTM(5, return_sequences=True, use_cudnn=use) for use in (False, True)]
    for layer in layers:
        layer.build(inputs.shape)
        layer.set_weights(list(weights().values())[1:4])
    monkeypatch.setattr("keras.src.backend.tensorflow.rnn._is_gpu_available", lambda: True)
    np.testing.assert_allclose(layers[1](inputs), layers[0](inputs), atol=1e-6)


def stand_in_trial(behaviour, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    real = card_trial(KernelSettings())
    module, arguments = "tests.members.lstm.stand_in_card", (behaviour, *real.arguments)
    return real._replace(module=module, arguments=arguments).hold()


@pytest.mark.slow
def test_a_card_that_rounds_to_tf32_agrees_with_the_native_kernel(monkeypatch):
    verdict = stand_in_trial("rounds", monkeypatch)
    assert verdict.fault == ""
    assert 1e-5 < verdict.difference < 0.005


@pytest.mark.slow
@pytest.mark.parametrize(
    ("behaviour", "fault"),
    [("wrong gradient", "wrong results"), ("no kernel", "failed on the GPU, and said: ")],
)
def test_the_real_trial_catches_a_faulty_card(behaviour, fault, monkeypatch):
    assert fault in stand_in_trial(behaviour, monkeypatch).fault


def test_losses_are_read_in_bursts_and_none_is_lost(emulated):
    ours, seen = trainer(), []
    ours._part = None  # A usual batch must not need it.
    tally = ours.epoch(
        (batch(seed=n) for n in range(25)), lambda step: seen.append((ours.step, step))
    )
    assert [at for at, _ in seen] == [20] * 20 + [25] * 5
    one_by_one = trainer()
    assert [step for _, step in seen] == [one_by_one.train(batch(seed=n)) for n in range(25)]
    assert tally.documents == 25 * 7


@pytest.fixture
def card(monkeypatch):
    """Have TensorFlow list a card that has passed its trial."""
    monkeypatch.setattr(runtime, "cards", lambda: ["a card"])
    monkeypatch.setattr(cards, "uses_card", lambda _, device: device != "cpu")


@pytest.mark.parametrize(
    ("keys", "expected", "remark"),
    [
        ({}, ("/GPU:0", "cudnn"), ""),
        ({"model.kernel": "keras"}, ("/GPU:0", "keras"), ""),
        ({"model.kernel": "native"}, ("/CPU:0", "native"), ""),
        ({"device": "cpu"}, ("/CPU:0", "native"), ""),
        ({"train.precision": "bfloat16"}, ("/GPU:0", "cudnn"), "cudnn uses float32"),
    ],
)
def test_a_trusted_card_runs_the_kernel_that_is_asked_for(keys, expected, remark, card, capsys):
    started = runtime.start(KernelSettings(threads=1).with_keys(keys))
    assert (started.device, started.kernel) == expected
    said = capsys.readouterr().err
    assert remark in said
    assert bool(said) == bool(remark)


def test_scoring_threads_start_one_engine(monkeypatch):
    started = []

    def start_slowly(*_):
        started.append(time.sleep(0.2))
        return Engine("stand-in", None)

    monkeypatch.setattr("textclf.members.lstm.member.weights_engine", start_slowly)
    member = LSTMMember(None, LABELS, weights(), Hardware())
    with ThreadPoolExecutor(4) as threads:
        assert {*threads.map(lambda _: member.runtime, range(4))} == {"stand-in"}
    assert len(started) == 1


def test_prediction_uses_cudnn_and_gives_the_scores_of_the_cpu(card, monkeypatch):
    ids, lengths, *_ = batch()
    expected = weights_engine(weights(), Hardware("cpu")).logits(ids, lengths)
    calls = []
    monkeypatch.setattr(
        tf.raw_ops, "CudnnRNNV3", lambda **a: calls.append(a["is_training"]) or cudnn_rnn(**a)
    )
    found = weights_engine(weights(), Hardware()).logits(ids, lengths)
    np.testing.assert_allclose(found, expected, atol=1e-5)
    assert calls == [False]


def test_a_demanded_card_on_which_only_cudnn_fails_scores_with_keras(card, monkeypatch):
    def passes(trial, device):
        if device == "gpu" and trial.arguments[0].kernel != "keras":
            raise ConfigError("cuDNN failed")
        return device != "cpu"

    monkeypatch.setattr(cards, "uses_card", passes)
    ids, lengths, *_ = batch()
    expected = weights_engine(weights(), Hardware("cpu")).logits(ids, lengths)
    engine = weights_engine(weights(), Hardware("gpu"))
    assert engine.name == "tensorflow"
    np.testing.assert_allclose(engine.logits(ids, lengths), expected, atol=1e-5)


def test_checkpoints_on_a_gpu_fall_on_steps_that_have_been_read(
    card, emulated, monkeypatch, tmp_path
):
    saved, save = [], Checkpoints.save
    monkeypatch.setattr(Checkpoints, "save", lambda s, p, a: saved.append(p.step) or save(s, p, a))
    shards = shard(write_jsonl(tmp_path / "a.jsonl", demo_rows(1000, words=4)))
    keys = TINY | {"train.epochs": 1, "train.checkpoint_minutes": 0, "run": "run"}
    metrics = train_here(make_config(keys), lambda _: shards).metrics().to_stored()
    assert (metrics["kernel"], metrics["epochs"][0]["documents"]) == ("cudnn", 800)
    assert sorted(set(saved)) == [20, 25]


def test_several_cards_sum_through_nccl(monkeypatch):
    chosen, devices = [], [SimpleNamespace(name=f"/GPU:{n}") for n in range(2)]
    monkeypatch.setattr(tf.config, "list_logical_devices", lambda kind: devices)
    monkeypatch.setattr(tf.distribute, "MirroredStrategy", lambda names, ops: chosen.append(ops))
    Replicas.local("/GPU:0")
    assert isinstance(chosen[0], tf.distribute.NcclAllReduce)


@pytest.mark.parametrize(
    ("kind", "message", "has_workers", "expected"),
    [
        ("InternalError", "Failed to call DoRnnForward", True, "The GPU or its libraries"),
        ("ResourceExhaustedError", "OOM when allocating", True, "out of memory"),
        ("ResourceExhaustedError", "Collective ops is aborted by: OOM", True, "Lost touch"),
        ("UnavailableError", "Socket closed", True, "Lost touch"),
        ("UnavailableError", "Stale file handle", False, "failed with UnavailableError"),
        ("InvalidArgumentError", "indices[3] is not in range", True, "failed with InvalidArgument"),
    ],
)
def test_an_error_is_blamed_on_its_cause(kind, message, has_workers, expected):
    with pytest.raises(TextclfError, match=expected) as caught, explained(has_workers):
        raise getattr(tf.errors, kind)(None, None, message)
    assert message in str(caught.value)
    assert isinstance(caught.value, WorkerLost) == (expected == "Lost touch")
