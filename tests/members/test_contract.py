"""What every registered member must do. A new one is covered as soon as it is in MEMBERS."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import textclf
from tests.helpers import TINY, cases, demo_rows, shard, train_with, write_encoder, write_jsonl
from textclf.config import ExportConfig, make_config
from textclf.datasets.dataset import Dataset
from textclf.jobs.export import export
from textclf.jobs.train import train
from textclf.members import MEMBERS, member_class, member_folder, trainers
from textclf.members.base import Hardware, Monitor, StoredMember, Workplace
from textclf.members.epochs import EpochTrainer
from textclf.runs.run import Run
from textclf.scoring.scores import Scores
from textclf.text.texts import Texts

KEYS = TINY | {"train.epochs": 4, "train.learning_rate": 0.03}
ODD_TEXTS = Texts.of(["", " \n", "未知 Ünï 😀", "word " * 5000])


def fit(name, dataset, folder):
    keys = KEYS | {"model.members": [name], "model.baseline": False}
    keys["encoder.name"] = str(dataset.shards.folder.parent / "tiny")
    if name == "encoder":
        keys["train.learning_rate"] = 0.003
    trainer, run = trainers(make_config(keys).flat())[name], Run(folder)
    place = Workplace(run.checkpoints, Monitor("contract", run.tensorboard))
    return trainer.fit(dataset.part("train"), dataset.part("valid"), place)


def trains_in_epochs(name):
    return issubclass(import_module(MEMBERS[name]).TRAINER, EpochTrainer)


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("contract")
    write_encoder(folder / "tiny")
    decided = {"checked": True, "why_suggested": "drawn at random; proposed: []"}
    by = [{"labelled_by": name} for name in [""] * 1100 + ["a model"] * 400]
    return write_jsonl(
        folder / "a.jsonl", [a | decided | b for a, b in zip(demo_rows(1500), by, strict=True)]
    )


@pytest.fixture(scope="module", params=cases(MEMBERS))
def case(request, corpus, tmp_path_factory):
    dataset = Dataset.of(shard(corpus, shard__dir=str(corpus.parent / "shards")))
    fitted = fit(request.param, dataset, tmp_path_factory.mktemp("member"))
    texts = dataset.part("valid").read_texts()
    return SimpleNamespace(
        name=request.param,
        dataset=dataset,
        fitted=fitted,
        member=fitted.member,
        texts=texts,
        logits=fitted.member.logits(texts).toarray(),
    )


def test_it_gives_a_finite_float32_for_each_text_and_label(case):
    logits = case.member.logits(ODD_TEXTS).toarray()
    assert (logits.shape, logits.dtype) == ((len(ODD_TEXTS), len(case.dataset.labels)), "float32")
    assert np.isfinite(logits).all()


def test_its_name_is_free_in_the_files_that_use_it_as_a_key(case, trained):
    without_members = replace(Run(trained.run).metrics(), train_seconds={}).to_stored()
    taken = {*without_members, *without_members["test"], "classifier", "run", "rows"}
    assert case.name not in taken


def test_it_ranks_true_labels_above_false_ones(case):
    assert roc_auc_score(case.dataset.part("valid").truth.toarray(), case.logits) > 0.8


def test_validation_logits_from_training_are_its_own_in_the_corpus_order(case):
    np.testing.assert_allclose(case.fitted.logits.toarray(), case.logits, atol=1e-4)


def test_a_row_depends_on_its_own_text_alone_in_any_thread(case):
    with ThreadPoolExecutor(4) as threads:
        rows = list(threads.map(case.member.logits, (case.texts[n : n + 1] for n in range(40))))
    np.testing.assert_allclose(Scores.concatenate(rows).toarray(), case.logits[:40], atol=1e-4)


def test_the_same_seed_gives_the_same_member(case, tmp_path):
    again = fit(case.name, case.dataset, tmp_path)
    np.testing.assert_array_equal(again.member.logits(case.texts).toarray(), case.logits)


@pytest.mark.parametrize("is_export", [False, True])
def test_it_loads_from_what_it_wrote_and_then_needs_no_file(case, is_export, tmp_path):
    if is_export:
        case.member.export(tmp_path, ExportConfig())
    else:
        case.member.save(tmp_path)
    stored = StoredMember(tmp_path, case.dataset.labels, Hardware(), is_export)
    loaded = member_class(case.name).load(stored)
    for path in tmp_path.iterdir():
        assert path.suffix in (".json", ".npz", ".onnx")
        path.unlink()
    np.testing.assert_allclose(loaded.logits(case.texts).toarray(), case.logits, atol=1e-4)


@pytest.mark.parametrize("slow", cases(filter(trains_in_epochs, MEMBERS)))
def test_members_blend_and_export_together_without_sharing_a_file(slow, corpus, tmp_path):
    together = [name for name in MEMBERS if name == slow or not trains_in_epochs(name)]
    keys = KEYS | {"data.path": str(corpus), "model.members": together, "run": "run"}
    _, metrics = train_with(keys | {"encoder.name": str(corpus.parent / "tiny")})
    export(make_config({"run": "run", "output": "export"}))
    assert all(metrics[name]["valid"]["blend_lead"] for name in together)
    page = (tmp_path / "run/report.html").read_text()
    assert all(member_class(name).title in page for name in together)
    model, names = Run(tmp_path / "run").load_bundle(Hardware(), with_dropped=True), []
    for name, member in model.members.items():
        (tmp_path / name).mkdir()
        member.save(tmp_path / name)
        inner = member_folder(Path(), name)
        names += [str(inner / path.name) for path in (tmp_path / name).iterdir()]
    listed = json.loads((tmp_path / "run/model/model.json").read_text())["files"]
    assert sorted(names) == sorted(entry["file"] for entry in listed)
    assert [*textclf.load("export").model.members] == [*model.model.members]


def test_a_member_that_does_not_exist_is_named():
    with pytest.raises(textclf.TextclfError, match=r"no member 'forest'. Choose from: network"):
        train(make_config({"model.members": ["forest"]}))
