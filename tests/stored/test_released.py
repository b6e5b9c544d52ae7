"""What a released version's commands wrote must open, predict the same, resume and extend."""

import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest

import textclf
from tests.helpers import TINY, command, part_of, words
from tests.stored.write import HOME
from textclf.config import Config
from textclf.members.lstm.fitting import make_worker
from textclf.members.lstm.trainer import LSTMTrainer
from textclf.runs.run import Run
from textclf.training.resuming import StoppedRun

# How far scores move when training goes on with another kernel's dropout masks, and ends with
# today's choice of members.
OTHER_DROPOUT = 0.1


def unpack(archive):
    """Unpack an archive into the working folder, and return its expectations."""
    with tarfile.open(archive) as file:
        file.extractall(filter="data")
    for path in Path().rglob("*.json"):
        path.write_text(path.read_text().replace(HOME, str(Path.cwd())))
    return json.loads(Path("expected.json").read_text())


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*.tar.xz")), ids=lambda path: path.name)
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


def test_the_shards_are_used_as_they_are_and_keep_their_tokenizer(expected):
    before = {path: path.read_bytes() for path in Path("data/shards").glob("*/*")}
    shards = Run(Path("runs/lstm")).shards()
    command("train", f"shard.dir={shards.folder}", "model=lstm", *words(TINY), "run=new")
    command("shard", *expected["keys"]["lstm"])
    assert {path: path.read_bytes() for path in before} == before
    stored = textclf.load("new").model.members["network"].tokenizer
    assert (
        stored == shards.tokenizer() == textclf.load("runs/lstm").model.members["network"].tokenizer
    )


def test_signs_mean_to_a_stored_model_what_they_did(expected):
    for folder in ("export", "runs/auto"):
        plain, signed = textclf.load(folder).predict_proba(["my refund 40", "my refund+ $40 :("])
        np.testing.assert_array_equal(plain, signed)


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


def test_a_run_stopped_in_mid_epoch_resumes_with_its_command_line(expected):
    said = command("train", *expected["keys"]["auto"], "run=stopped").stderr
    assert f"Resuming at step {expected['stopped_at']}, with 0 of 2 epochs done" in said
    assert_predicts("stopped", expected["texts"], expected["runs/auto"], OTHER_DROPOUT)


def test_a_stopped_run_resumes_after_its_shards_were_deleted(expected):
    shutil.rmtree("data")
    assert "Resuming at step" in command("train", *expected["keys"]["auto"], "run=stopped").stderr
    assert textclf.load("stopped").labels == expected["runs/auto"]["names"]


def test_a_finished_run_extends_with_its_command_line(expected):
    command("train", *expected["keys"]["auto"], "run=runs/auto", "train.epochs=3")
    assert len(json.loads(Path("runs/auto/metrics.json").read_text())["epochs"]) == 3
    assert_predicts("runs/auto", expected["texts"], expected["extended"], OTHER_DROPOUT)
