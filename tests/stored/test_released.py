"""What a released version's commands wrote must open, predict the same, resume and extend."""

import json
import pickle
import shutil
import tarfile
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone

import textclf
from tests.helpers import TINY, command, part_of, words, write_jsonl
from tests.stored.write import HOME
from textclf.cli.composing import compose
from textclf.config import Config, make_config
from textclf.datasets.preparing import prepare
from textclf.jobs.audit import audit
from textclf.jobs.train import train
from textclf.members.base import Hardware
from textclf.members.lstm.fitting import make_worker
from textclf.members.lstm.trainer import LSTMTrainer
from textclf.runs.run import Run
from textclf.training.resuming import StoppedRun

HERE = Path(__file__).parent
# A resumed run can match its release's only if both draw the same dropout masks. The kernel of the
# first two formats drew others, so its runs are matched in an archive that has no dropout.
WITHOUT_DROPOUT = "302bf73-no-dropout"


def unpack(archive):
    """Unpack an archive into the working folder, and return its expectations."""
    with tarfile.open(archive) as file:
        file.extractall(filter="data")
    for path in Path().rglob("*.json"):
        path.write_text(path.read_text().replace(HOME, str(Path.cwd())))
    return json.loads(Path("expected.json").read_text())


@pytest.fixture(params=sorted(HERE.glob("*.tar.xz")), ids=lambda path: path.name)
def expected(request):
    return unpack(request.param)


def assert_predicts(folder, texts, answers, tolerance):
    classifier = textclf.load(folder)
    assert classifier.labels == answers["names"]
    np.testing.assert_allclose(classifier.predict_proba(texts), answers["scores"], atol=tolerance)


def test_a_run_of_each_recipe_and_an_export_predict_the_same(expected):
    for folder in ["export", *(f"runs/{recipe}" for recipe in expected["keys"])]:
        assert_predicts(folder, expected["texts"], expected[folder], 1e-5)
        assert textclf.load(folder).predict(expected["texts"]) == expected[folder]["labels"]


def test_columns_a_hierarchy_topics_and_a_first_model_predict_the_same():
    expected = unpack(HERE / "fd152fd.tar.xz")
    assert len(expected["by_feature"]) == 8
    for folder, answers in expected["by_feature"].items():
        assert_predicts(folder, expected["rows"], answers, 1e-5)
        assert textclf.load(folder).predict(expected["rows"]) == answers["labels"]


def test_earlier_models_and_a_first_model_can_be_audited():
    expected = unpack(HERE / "fd152fd.tar.xz")
    write_jsonl(Path("month.jsonl"), expected["rows"])
    for folder, answers in expected["by_feature"].items():
        found, _ = audit(make_config({"run": folder, "input": "month.jsonl"}))
        counted = [np.mean([name in own for own in answers["labels"]]) for name in found.labels]
        np.testing.assert_allclose(found.counted, counted)
        assert found.groups is None
        assert "new groups were not looked for" in " ".join(found.notes)


def test_a_run_with_columns_still_knows_the_documents_that_it_learnt():
    unpack(HERE / "fd152fd.tar.xz")
    keys = ["input=table.csv", "data.label_column=labels"]
    command("evaluate", "run=runs/columns", *keys, "output=scored")
    scored = json.loads(Path("scored/metrics.json").read_text())
    assert (scored["documents"], scored["learnt_documents"]) == (30, 120)


def test_the_shards_are_used_as_they_are_and_keep_their_tokenizer(expected):
    before = {path: path.read_bytes() for path in Path("data/shards").glob("*/*")}
    shards = Run(Path("runs/lstm")).shards()
    train(compose([f"shard.dir={shards.folder}", "model=lstm", *words(TINY), "run=new"]))
    prepare(compose(expected["keys"]["lstm"]))
    assert {path: path.read_bytes() for path in before} == before
    stored = textclf.load("new").model.members["network"].tokenizer
    assert (
        stored == shards.tokenizer() == textclf.load("runs/lstm").model.members["network"].tokenizer
    )


def test_signs_mean_to_a_stored_model_what_they_did(expected):
    had_signs = "word_rules" in json.loads(Path("runs/lstm/model/tokenizer.json").read_text())
    for folder in ("export", "runs/auto"):
        plain, signed = textclf.load(folder).predict_proba(["my refund 40", "my refund+ $40 :("])
        assert np.array_equal(plain, signed) != had_signs


def test_the_trainer_takes_every_weight_and_moment_of_a_checkpoint_exactly(expected):
    run = Run(Path("stopped"))
    settings = LSTMTrainer().with_keys(run.settings().keys)
    trainer = make_worker(settings, part_of(StoppedRun(run, 2).shards(Config()), "train")).learner
    _, arrays = run.checkpoints.load()
    assert set(trainer.state()) == {name for name in arrays if not name.startswith("best/")}
    for name in trainer.state():
        trainer.restore(name, arrays[name])
    for name, value in trainer.state().items():
        np.testing.assert_array_equal(value, arrays[name], err_msg=name)


def resume(expected):
    said = command("train", *expected["keys"]["auto"], "run=stopped").stderr
    assert f"Resuming at step {expected['stopped_at']}, with 0 of 2 epochs done" in said


def extend(expected):
    command("train", *expected["keys"]["auto"], "run=runs/auto", "train.epochs=3")
    assert len(json.loads(Path("runs/auto/metrics.json").read_text())["epochs"]) == 3


def member_scores(folder, texts):
    members = Run(Path(folder)).load_bundle(Hardware(), with_dropped=True).members
    return [members[name].logits(texts).sigmoid().values for name in ("network", "baseline")]


@pytest.mark.parametrize("release", ["802c252", "fd152fd"])
def test_a_run_of_a_later_release_resumes_and_extends_to_the_same_model(release):
    expected = unpack(HERE / f"{release}.tar.xz")
    resume(expected)
    assert_predicts("stopped", expected["texts"], expected["runs/auto"], 1e-3)
    extend(expected)
    assert_predicts("runs/auto", expected["texts"], expected["extended"], 1e-3)


def test_a_run_of_the_first_release_resumes_and_extends_to_the_same_members():
    """Its blend differs, since that release kept a member that adds nothing."""
    expected = unpack(HERE / f"{WITHOUT_DROPOUT}.tar.xz")
    scores = partial(member_scores, texts=expected["texts"])
    resume(expected)
    np.testing.assert_allclose(scores("stopped"), scores("runs/auto"), atol=1e-3)
    extend(expected)
    np.testing.assert_allclose(scores("runs/auto"), scores("extended"), atol=1e-3)


def test_a_stopped_run_resumes_after_its_shards_were_deleted(expected, capsys):
    shutil.rmtree("data")
    train(compose([*expected["keys"]["auto"], "run=stopped"]))
    assert "Resuming at step" in capsys.readouterr().err
    assert textclf.load("stopped").labels == expected["runs/auto"]["names"]


@pytest.mark.parametrize("path", sorted(HERE.glob("*.pickle")), ids=lambda path: path.name)
def test_a_pickled_estimator_predicts_the_same(path):
    estimator, texts, scores = pickle.loads(path.read_bytes())
    np.testing.assert_allclose(estimator.predict_proba(texts), scores, atol=1e-5)
    assert clone(estimator).get_params() == estimator.get_params()
