"""Training a model of one's own on `textclf.dataset`."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import textclf
from tests.helpers import command, documents_of, write_jsonl
from textclf.datasets.shards import Shards


@pytest.mark.parametrize("split", ["train", "test"])
def test_ids_name_the_documents_and_the_tokenizer_gives_their_tokens(split, trained):
    shards, tokenizer = Shards.open(trained.shards), textclf.tokenizer(trained.shards)
    documents = {document.id: document for document in documents_of(shards, split)}
    for tokens, targets, ids in textclf.dataset(trained.shards, split, with_ids=True):
        batch = [documents.pop(id_.decode()) for id_ in ids.numpy()]
        np.testing.assert_array_equal(tokenizer.encode(d.text for d in batch), tokens)
        assert targets.numpy().tolist() == [[n in d.labels for n in shards.labels] for d in batch]
    assert not documents
    parcel = tokenizer.vocabulary.index("parcel")
    assert tokenizer.encode(["Parcel zzzz", ""]).tolist() == [[parcel, 1], [1, 0]]
    assert tokenizer.encode([]).shape == (0, 1)
    with pytest.raises(textclf.TextclfError, match=r"textclf\.shard"):
        textclf.tokenizer("nowhere")


def test_predictions_without_ids_or_texts_are_refused(trained):
    rows = [{"id": d.id, "labels": d.labels} for d in documents_of(trained.shards, "test")]
    for keys, ok in [(("id", "labels"), True), (("labels",), False)]:
        write_jsonl(Path("theirs.jsonl"), [{key: row[key] for key in keys} for row in rows])
        done = command("evaluate", f"run={trained.run}", "predictions=theirs.jsonl", ok=ok)
        assert ("neither ids nor texts" in done.stderr) != ok


@pytest.mark.parametrize(("given", "expected"), [(None, "true"), ("false", "false")])
def test_tensorflow_is_told_to_take_gpu_memory_only_as_needed(given, expected):
    key = "TF_FORCE_GPU_ALLOW_GROWTH"
    env = {name: value for name, value in os.environ.items() if name != key}
    program = f"import os, textclf; textclf.dataset; print(os.environ['{key}'])"
    env |= {key: given} if given else {}
    assert subprocess.check_output([sys.executable, "-c", program], env=env).split() == [
        expected.encode()
    ]
