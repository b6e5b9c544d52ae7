"""What every registered member must do. A new one is covered as soon as it is in MEMBERS."""

import json
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import textclf
from tests.helpers import TINY, cases, demo_rows, shard, write_encoder, write_jsonl
from textclf.commands import export
from textclf.config import ExportConfig, make_config
from textclf.members import MEMBERS, member_class, member_trainer
from textclf.members.base import Hardware, StoredMember, TrainingJob
from textclf.runs.run import Run
from textclf.training.members import trains_in_epochs
from textclf.training.training import train

KEYS = TINY | {"train.epochs": 4, "train.learning_rate": 0.03}
ODD_TEXTS = ["", " \n", "未知 Ünï 😀", "word " * 5000]


def trained_member(name, shards, folder):
    keys = KEYS | {"model.members": [name], "encoder.name": str(shards.folder.parent / "tiny")}
    if name == "encoder":
        keys["train.learning_rate"] = 0.003
    config, run = make_config(keys), Run(folder)
    job = TrainingJob(config, shards, "contract", run.checkpoints, run.tensorboard)
    return config, member_trainer(name).train(job)


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("contract")
    write_encoder(folder / "tiny")
    return write_jsonl(folder / "a.jsonl", demo_rows(1100))


@pytest.fixture(scope="module", params=cases(MEMBERS))
def case(request, corpus, tmp_path_factory):
    shards = shard(corpus, shard__dir=str(corpus.parent / "shards"))
    config, trained = trained_member(request.param, shards, tmp_path_factory.mktemp("member"))
    texts = [document.text for document in shards.documents("valid")]
    return SimpleNamespace(
        name=request.param,
        shards=shards,
        config=config,
        trained=trained,
        member=trained.member,
        texts=texts,
        logits=trained.member.logits(texts),
    )


def test_it_gives_a_finite_float32_for_each_text_and_label(case):
    logits = case.member.logits(ODD_TEXTS)
    assert (logits.shape, logits.dtype) == ((len(ODD_TEXTS), len(case.shards.labels)), "float32")
    assert np.isfinite(logits).all()


def test_its_name_is_free_in_the_files_that_use_it_as_a_key(case, trained):
    taken = {*trained.metrics, *trained.metrics["test"], "classifier", "run", "rows"} - {"network"}
    assert case.name not in taken


def test_it_ranks_true_labels_above_false_ones(case):
    assert roc_auc_score(case.shards.truth("valid").matrix.toarray(), case.logits) > 0.8


def test_validation_logits_from_training_are_its_own_in_the_corpus_order(case):
    if not case.trained.validation_logits:
        pytest.skip("its trainer leaves validation to the run")
    [(_, logits)] = case.trained.validation_logits.blocks()
    np.testing.assert_allclose(logits, case.logits, atol=1e-4)


def test_a_row_depends_on_its_own_text_alone_in_any_thread(case):
    with ThreadPoolExecutor(4) as threads:
        rows = list(threads.map(case.member.logits, ([text] for text in case.texts[:40])))
    np.testing.assert_allclose(np.concatenate(rows), case.logits[:40], atol=1e-4)


def test_the_same_seed_gives_the_same_member(case, tmp_path):
    _, again = trained_member(case.name, case.shards, tmp_path)
    np.testing.assert_array_equal(again.member.logits(case.texts), case.logits)


@pytest.mark.parametrize("is_export", [False, True])
def test_it_loads_from_what_it_wrote_and_then_needs_no_file(case, is_export, tmp_path):
    if is_export:
        assert (tmp_path / case.member.export(tmp_path, ExportConfig()).file).is_file()
    else:
        case.member.save(tmp_path)
    stored = StoredMember(tmp_path, case.shards.labels, case.config.model, Hardware(), is_export)
    loaded = member_class(case.name).load(stored)
    for path in tmp_path.iterdir():
        assert path.suffix in (".json", ".npz", ".onnx")
        path.unlink()
    np.testing.assert_allclose(loaded.logits(case.texts), case.logits, atol=1e-4)


@pytest.mark.parametrize("slow", cases(filter(trains_in_epochs, MEMBERS)))
def test_members_blend_and_export_together_without_sharing_a_file(slow, corpus, tmp_path):
    together = [name for name in MEMBERS if name == slow or not trains_in_epochs(name)]
    keys = KEYS | {"data.path": str(corpus), "model.members": together, "run": "run"}
    _, metrics = train(make_config(keys | {"encoder.name": str(corpus.parent / "tiny")}))
    export.run(make_config({"run": "run", "output": "export"}))
    assert all(metrics[name]["valid"]["blend_lead"] for name in together)
    page = (tmp_path / "run/report.html").read_text()
    assert all(member_class(name).title in page for name in together)
    model, names = Run(tmp_path / "run").load_model(Hardware(), with_dropped=True), []
    for name, member in model.all_members.items():
        (tmp_path / name).mkdir()
        member.save(tmp_path / name)
        names += [path.name for path in (tmp_path / name).iterdir()]
    listed = json.loads((tmp_path / "run/model/model.json").read_text())["files"]
    assert sorted(names) == [entry["file"] for entry in listed]
    assert [*textclf.load("export").model.members] == [*model.members]


def test_a_member_that_does_not_exist_is_named():
    with pytest.raises(textclf.TextclfError, match=r"no member 'forest'. Choose from: network"):
        train(make_config({"model.members": ["forest"]}))
