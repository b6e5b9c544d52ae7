import keras
import numpy as np
import pytest

import textclf
from tests.helpers import demo_rows, documents_of, part_of, shard, write_jsonl
from textclf.members.lstm.tensorflow.pipeline import Pipeline


@pytest.fixture
def shards(tmp_path):
    rows = [*demo_rows(700, words=25), {"text": "", "labels": [], "id": "empty"}]
    return shard(write_jsonl(tmp_path / "a.jsonl", rows), shard__count=3)


def order(batches):
    return [batch.rows.numpy().tolist() for batch in batches]


@pytest.mark.parametrize(("size", "deterministic"), [(7, True), (128, False), (5000, True)])
def test_every_document_comes_once_with_its_own_tokens_and_labels(
    shards, size, deterministic, monkeypatch
):
    monkeypatch.setattr("textclf.members.lstm.tensorflow.pipeline._WINDOW_DOCUMENTS", 100)
    documents = dict(zip(part_of(shards, "train").rows, documents_of(shards, "train"), strict=True))
    tokenizer = shards.tokenizer()
    dataset = Pipeline(shards, "train", size, True, deterministic).epoch(1, 1)
    batches = list(dataset.as_numpy_iterator())
    assert len(dataset) == len(batches) == -(-len(documents) // size)
    for batch in batches:
        assert batch.ids.shape[1] == batch.lengths.max()
        for ids, length, targets, row in zip(*batch, strict=True):
            document = documents.pop(row)
            assert ids[:length].tolist() == tokenizer.encode([document.text])[0].tolist()
            assert not ids[length:].any()
            assert tuple(np.array(shards.labels)[targets == 1]) == document.labels
    assert not documents


def test_order_depends_on_seed_and_epoch_alone(shards):
    first = order(Pipeline(shards, "train", 32, True).epoch(1, 1))
    pipeline = Pipeline(shards, "train", 32, True)
    for seed, epoch in [(1, 2), (2, 1)]:
        other = order(pipeline.epoch(seed, epoch))
        assert not set(map(frozenset, first)) & set(map(frozenset, other))
    assert order(pipeline.epoch(1, 1)) == first
    assert order(pipeline.epoch(1, 1).skip(5)) == first[5:]


@pytest.mark.parametrize("skipped", [0, 5, 18])
def test_one_pipeline_gives_each_epoch_its_own_order(shards, skipped):
    pipeline = Pipeline(shards, "train", 32, True)
    assert pipeline.steps == 18
    epochs = pipeline.epochs(7, 2, skipped)
    assert order(next(epochs)) == order(pipeline.epoch(7, 2))[skipped:]
    assert order(next(epochs)) == order(pipeline.epoch(7, 3))


def test_batches_hold_documents_of_similar_length(shards):
    batches = list(Pipeline(shards, "train", 8, True).epoch(1, 1).as_numpy_iterator())
    assert sum(b.ids.size for b in batches) < 1.1 * sum(b.lengths.sum() for b in batches)


def test_no_python_runs_inside(shards):
    graph = textclf.dataset(shards.folder, "train")._as_serialized_graph().numpy()
    assert b"TFRecordDataset" in graph
    assert b"PyFunc" not in graph


def test_stock_keras_fits_the_public_dataset_in_a_new_order_each_pass(shards):
    dataset = textclf.dataset(shards.folder, "train", batch_size=32)
    first, second = ([ids.numpy().tolist() for ids, _ in dataset] for _ in range(2))
    assert first != second
    assert len(first) == len(dataset)
    model = keras.Sequential(
        [
            keras.layers.Embedding(shards.manifest.vocabulary_size, 8, mask_zero=True),
            keras.layers.LSTM(8),
            keras.layers.Dense(len(shards.labels), "sigmoid"),
        ]
    )
    model.compile("adam", "binary_crossentropy")
    valid = textclf.dataset(shards.folder, "valid")
    losses = model.fit(dataset, validation_data=valid, epochs=2, verbose=0).history["val_loss"]
    assert losses[1] < losses[0]


def test_the_public_dataset_names_a_cut_shard(shards):
    victim = next(shards.folder.glob("train-00001*"))
    victim.write_bytes(b"")
    with pytest.raises(textclf.TextclfError, match=victim.name):
        textclf.dataset(shards.folder, "train")
