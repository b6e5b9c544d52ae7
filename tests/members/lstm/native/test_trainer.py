"""The native kernel against Keras' own LSTM, and what it promises beyond that."""

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.members.lstm.native.cases import (
    TOLERANCES,
    TRUE_LABEL_WEIGHT,
    assert_close,
    gradients,
    make_case,
)
from tests.members.lstm.test_network import pooled_reference
from textclf.errors import TextclfError

DROPOUTS = {"dropout": 0.3, "word_dropout": 0.2, "embedding_dropout": 0.2}
RICH = {"pooling": "attention", "bidirectional": True, "vocabulary": 700, "labels": 40}
LENGTHS = np.random.default_rng(0).integers(1, 60, 45).tolist()


def keras_results(case):
    values = {name: tf.constant(value) for name, value in case.weights.items()}
    with tf.GradientTape() as tape:
        tape.watch(values)
        rows = zip(case.batch.ids, case.batch.lengths, strict=True)
        logits = tf.stack([pooled_reference(case.model, values, ids[:n]) for ids, n in rows])
        errors = tf.nn.weighted_cross_entropy_with_logits(
            case.batch.targets, logits, TRUE_LABEL_WEIGHT
        )
        loss = tf.reduce_mean(errors)
    found = tape.gradient(loss, values)
    return logits, loss, {name: tf.convert_to_tensor(g).numpy() for name, g in found.items()}


@pytest.mark.parametrize("pooling", ["last", "mean_max", "attention"])
@pytest.mark.parametrize("bidirectional", [False, True])
@settings(max_examples=4)
@given(
    lengths=st.lists(st.integers(1, 20), min_size=1, max_size=3),
    sizes=st.tuples(
        st.integers(1, 70), st.integers(1, 40), st.integers(1, 70), st.integers(1, 300)
    ),
)
@example(lengths=[19, 18, *[1] * 8], sizes=(33, 31, 32, 200))
def test_logits_and_gradients_equal_keras_in_every_precision(
    pooling, bidirectional, lengths, sizes
):
    named = dict(zip(("embedding_size", "units", "labels", "vocabulary"), sizes, strict=True))
    case = make_case(lengths, pooling=pooling, bidirectional=bidirectional, **named)
    logits, loss, expected = keras_results(case)
    for precision, tolerance in TOLERANCES.items():
        trainer = case.trainer(precision)
        np.testing.assert_allclose(trainer.logits(*case.batch[:2]), logits, atol=2e-5)
        found_loss, found = gradients(trainer, case.batch)
        assert found_loss == pytest.approx(float(loss), rel=tolerance)
        if precision == "float32" or pooling == "last":  # Rounding can move a maximum elsewhere.
            assert_close(found, expected, tolerance)
        else:
            assert_close(found, expected, 10 * tolerance)


@pytest.mark.parametrize("pooling", ["last", "mean_max", "attention"])
def test_with_dropout_each_gradient_is_the_slope_of_the_loss(pooling):
    case = make_case([9, 5, 7], pooling=pooling, bidirectional=True, **DROPOUTS)
    trainer = case.trainer()
    for name, gradient in gradients(trainer, case.batch)[1].items():
        step, losses = 0.003 * gradient / np.linalg.norm(gradient), []
        for shifted in (case.weights[name] + step, case.weights[name] - step, case.weights[name]):
            trainer.restore(name, shifted)
            losses.append(trainer.compute_gradients(case.batch)[0])
        assert (losses[0] - losses[1]) / 0.006 == pytest.approx(np.linalg.norm(gradient), rel=0.03)


@pytest.mark.parametrize(("key", "axis"), [("word_dropout", 1), ("embedding_dropout", ())])
def test_dropout_drops_its_share(key, axis):
    case = make_case([8] * 200, vocabulary=10**5, embedding_size=32, **{key: 0.3})
    _, embedding = case.trainer().compute_gradients(case.batch)
    assert (~(embedding.rows != 0).any(axis=axis)).mean() == pytest.approx(0.3, abs=0.03)


@pytest.mark.parametrize("precision", TOLERANCES)
def test_neither_the_cores_nor_earlier_batches_change_a_bit(precision):
    case = make_case(LENGTHS, **RICH, **DROPOUTS)
    fresh, used = case.trainer(precision, cores=1), case.trainer(precision, cores=64)
    used.compute_gradients(make_case([70] * 50, seed=1, **RICH).batch)
    for trainer in (fresh, used, fresh, used):
        trainer.train(case.batch)
    for name, value in fresh.state().items():
        np.testing.assert_array_equal(used.state()[name], value, err_msg=name)


def test_a_batch_in_parts_has_the_same_dropout_and_gradients():
    case = make_case(LENGTHS, **RICH, **DROPOUTS)
    loss, whole = gradients(case.trainer(), case.batch)
    in_parts = case.trainer(max_batch_tokens=200)
    assert len(list(in_parts._parts(case.batch.lengths))) > 5
    found_loss, found = gradients(in_parts, case.batch)
    assert found_loss == pytest.approx(loss)
    assert_close(found, whole, 1e-5)


@pytest.mark.parametrize("precision", TOLERANCES)
@pytest.mark.parametrize("harm", [np.nan, np.inf])
@pytest.mark.parametrize(
    "name", ["embedding", "backward_kernel", "forward_recurrent", "key_kernel"]
)
def test_one_weight_that_is_not_a_number_is_reported(name, harm, precision):
    case = make_case([9, 5, 7], **RICH)
    case.weights[name][0, 0] = harm
    trainer = case.trainer(precision)
    with pytest.raises(TextclfError, match="The loss became"):
        for _ in range(2):  # An infinity may saturate a gate, and turn up in the gradient first.
            trainer.train(case.batch)


@pytest.mark.parametrize(
    ("ids", "lengths"),
    [([[30]], [1]), ([[3, -1]], [2]), ([[3]], [2]), ([[3]], [0]), ([[3]], [1, 1]), ([], [])],
)
def test_a_batch_that_points_outside_is_refused_and_harms_nothing(ids, lengths):
    case = make_case([4, 2])
    trainer = case.trainer()
    with pytest.raises(ValueError, match=r"outside|needs a row"):
        trainer.logits(ids, lengths)
    with pytest.raises(ValueError, match=r"outside|needs a row"):
        trainer.train(case.batch._replace(ids=ids, lengths=lengths))
    assert trainer.train(case.batch) == case.trainer().train(case.batch)


def test_denormal_numbers_work_again_afterwards():
    case = make_case([4, 2])
    trainer = case.trainer(cores=1)
    trainer.train(case.batch)
    trainer.logits(*case.batch[:2])
    assert np.float32(2e-38) / np.float32(10) > 0
