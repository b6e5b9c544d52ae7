"""One contract for every kernel, against a network made of Keras' own layers."""

from dataclasses import replace

import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.members.lstm.native import cases
from textclf.errors import TextclfError
from textclf.members.epochs.learner import Batch, Schedule
from textclf.members.lstm.native.learner import NativeLearner
from textclf.members.lstm.tensorflow.learner import KerasLearner
from textclf.members.lstm.tensorflow.network import Network
from textclf.members.lstm.tensorflow.runtime import Runtime
from textclf.members.lstm.weights import LSTM_PARTS, Architecture, directions, initial_weights

MODEL = Architecture(embedding_size=6, units=5, dropout=0.0)
VOCABULARY, LABELS, LONGEST = 30, 4, 9
KERNELS = ["native", "keras", "unrolled"]


def weights(model=MODEL):
    rng = np.random.default_rng(0)
    shapes = initial_weights(model, VOCABULARY, np.full(LABELS, 0.2), 0)
    return {name: rng.normal(0, 0.5, w.shape).astype("float32") for name, w in shapes.items()}


def batch(rows=7, seed=0):
    rng = np.random.default_rng(seed)
    lengths = np.sort(rng.integers(1, LONGEST - 1, rows)).astype("int32")
    ids = rng.integers(1, VOCABULARY, (rows, lengths.max()), "int32")
    ids[np.arange(ids.shape[1]) >= lengths[:, None]] = 0
    return Batch(ids, lengths, (rng.random((rows, LABELS)) < 0.3).astype("float32"), None)


def trainer(kernel="native", model=MODEL, precision="float32", replicas=None, **settings):
    common = Schedule(**settings), np.full(LABELS, 0.2), 10, 0
    if kernel == "native":
        return NativeLearner(model, weights(model), *common, precision, 3, replicas)
    network = Network(model, weights(model), Runtime(kernel=kernel), LONGEST)
    return KerasLearner(network, *common, replicas)


def reference():
    model = keras.Sequential(
        [
            keras.Input((None,), dtype="int32"),
            keras.layers.Embedding(VOCABULARY, 6, mask_zero=True),
            keras.layers.LSTM(5),
            keras.layers.Dense(LABELS),
        ]
    )
    model.set_weights(list(weights().values()))
    return model


def reference_gradients(model, data):
    with tf.GradientTape() as tape:
        loss = keras.losses.BinaryCrossentropy(from_logits=True)(data.targets, model(data.ids))
    return loss, [tf.convert_to_tensor(g) for g in tape.gradient(loss, model.trainable_variables)]


def gradients(ours, data):
    if isinstance(ours, NativeLearner):
        return cases.gradients(ours, data)
    loss, [found] = ours.gradients(data)
    embedding = tf.math.unsorted_segment_sum(found.rows, found.ids, VOCABULARY)
    return loss, {"embedding": embedding, **found.dense}


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("rows", [1, 7])
def test_outputs_and_every_gradient_equal_keras(kernel, rows):
    ours, data, model = trainer(kernel), batch(rows), reference()
    np.testing.assert_allclose(ours.logits(*data[:2]), model(data.ids), atol=1e-5)
    loss, found = gradients(ours, data)
    expected_loss, expected = reference_gradients(model, data)
    np.testing.assert_allclose(loss, expected_loss, rtol=1e-5)
    for name, gradient in zip(weights(), expected, strict=True):
        np.testing.assert_allclose(found[name], gradient, atol=1e-6, err_msg=name)


@pytest.mark.parametrize("kernel", KERNELS)
def test_padding_and_batch_mates_never_change_a_score(kernel):
    network, (ids, lengths, *_) = trainer(kernel), batch()
    together = network.logits(np.pad(ids, [(0, 0), (0, 2)]), lengths)
    for row, length in enumerate(lengths):
        alone = network.logits(ids[row : row + 1, :length], lengths[row : row + 1])
        np.testing.assert_allclose(alone[0], together[row], atol=1e-5)


def pooled_reference(model, values, ids):
    """Score one document with no padding, on Keras' layers and plain formulas."""
    vectors = tf.gather(values["embedding"], ids)[None]
    states, features = [], []
    for direction in directions(model):
        backwards = direction == "backward"
        layer = keras.layers.LSTM(model.units, return_sequences=True, go_backwards=backwards)
        layer.build(vectors.shape)
        own = [values[f"{direction}_{part}"] for part in LSTM_PARTS]
        read = layer.stateless_call(own, layer.non_trainable_variables, vectors)[0][0]
        states.append(read[::-1] if backwards else read)
        last, mean, highest = read[-1], tf.reduce_mean(read, 0), tf.reduce_max(read, 0)
        features += {"last": [last], "mean_max": [mean, highest], "attention": [highest]}[
            model.pooling
        ]
    logits = (tf.concat(features, 0)[None] @ values["output_kernel"])[0] + values["output_bias"]
    if model.pooling == "attention":
        states = tf.concat(states, 1)
        shares = tf.nn.softmax(states @ values["key_kernel"], 0)
        logits += tf.einsum("tl,tu,ul->l", shares, states, values["vote_kernel"])
    return logits


@pytest.mark.parametrize("kernel", KERNELS[:2])
@pytest.mark.parametrize(
    ("pooling", "bidirectional"), [("last", True), ("mean_max", False), ("attention", True)]
)
def test_every_pooling_and_direction_equals_its_reference(kernel, pooling, bidirectional):
    model = replace(MODEL, pooling=pooling, bidirectional=bidirectional)
    ours, data = trainer(kernel, model, rare_label_weight=0.5), batch(4)
    values = {name: tf.constant(value) for name, value in weights(model).items()}
    with tf.GradientTape() as tape:
        tape.watch(values)
        rows = zip(data.ids, data.lengths, strict=True)
        logits = tf.stack([pooled_reference(model, values, ids[:n]) for ids, n in rows])
        loss = tf.reduce_mean(tf.nn.weighted_cross_entropy_with_logits(data.targets, logits, 2.0))
    np.testing.assert_allclose(ours.logits(*data[:2]), logits, atol=1e-5)
    found = gradients(ours, data)[1]
    for name, gradient in tape.gradient(loss, values).items():
        np.testing.assert_allclose(
            found[name], tf.convert_to_tensor(gradient), atol=1e-5, err_msg=name
        )


@pytest.mark.parametrize("key", ["dropout", "word_dropout", "embedding_dropout"])
@pytest.mark.parametrize("kernel", KERNELS[:2])
def test_dropout_changes_with_the_step_and_never_touches_scores(key, kernel):
    ours, data = trainer(kernel, replace(MODEL, **({key: 0.5}))), batch()
    first, again = gradients(ours, data)[0], gradients(ours, data)[0]
    ours.step += 1
    assert first == again != gradients(ours, data)[0]
    np.testing.assert_allclose(ours.logits(*data[:2]), reference()(data.ids), atol=1e-5)


def test_a_batch_over_the_token_cap_gives_the_same_gradients_in_parts():
    ours, sizes = trainer("keras", max_batch_tokens=16), []
    part = ours._part
    ours._part = lambda earlier, own: sizes.append(own[0].size) or part(earlier, own)
    _, found = gradients(ours, batch())
    assert len(sizes) > 1
    assert max(sizes) <= 16
    for name, gradient in zip(weights(), reference_gradients(reference(), batch())[1], strict=True):
        np.testing.assert_allclose(found[name], gradient, atol=1e-6, err_msg=name)


@pytest.mark.parametrize(("precision", "error"), [("bfloat16", 0.03), ("int16", 0.003)])
def test_16_bits_round_gradients_a_little_and_scores_not_at_all(precision, error):
    ours, data = trainer(precision=precision), batch()
    np.testing.assert_allclose(ours.logits(*data[:2]), reference()(data.ids), atol=1e-5)
    _, found = gradients(ours, data)
    for name, gradient in zip(weights(), reference_gradients(reference(), data)[1], strict=True):
        assert 0 < np.linalg.norm(found[name] - gradient) < error * np.linalg.norm(gradient), name


@pytest.mark.parametrize("kernel", KERNELS[:2])
def test_dense_adam_follows_keras_adam(kernel):
    ours, model, adam = trainer(kernel, lazy_adam=False), reference(), keras.optimizers.Adam()
    for seed in range(4):
        adam.learning_rate = ours.rate()
        adam.apply(reference_gradients(model, batch(seed=seed))[1], model.trainable_variables)
        ours.train(batch(seed=seed))
    for found, expected in zip(ours.weights().values(), model.get_weights(), strict=True):
        np.testing.assert_allclose(found, expected, atol=2e-5)


@pytest.mark.parametrize("kernel", KERNELS[:2])
def test_lazy_adam_equals_dense_on_rows_in_use_and_leaves_the_rest(kernel):
    lazy, dense = trainer(kernel), trainer(kernel, lazy_adam=False)
    for ours in (lazy, dense, lazy, dense):
        ours.train(batch())
    before = lazy.weights()["embedding"].copy()
    np.testing.assert_allclose(before, dense.weights()["embedding"], atol=1e-6)
    lazy.train(batch(1, seed=5))
    moved = (lazy.weights()["embedding"] != before).any(axis=1)
    assert set(np.flatnonzero(moved)) == set(batch(1, seed=5).ids.ravel())


@pytest.mark.parametrize("kernel", KERNELS[:2])
def test_a_loss_that_is_not_a_number_stops_training(kernel):
    ours = trainer(kernel)
    ours.restore("output_bias", np.full(LABELS, np.nan, np.float32))
    with pytest.raises(TextclfError, match=r"train\.learning_rate"):
        ours.train(batch())
