import json
import shutil
import time

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import textclf
from tests.helpers import (
    TINY,
    command,
    demo_rows,
    part_of,
    read_csv,
    shifted,
    train_with,
    words,
    write_jsonl,
)
from textclf.config import make_config
from textclf.errors import StorageError, TextclfError
from textclf.jobs.train import train
from textclf.members.epochs.learner import Learner
from textclf.runs.run import Run
from textclf.scoring.ranking import Ranking
from textclf.system.storage import read_arrays

without_gpu = pytest.mark.skipif(bool(shutil.which("nvidia-smi")), reason="this machine has a GPU")


def uncalibrated(run, part):
    """Return the curve of the saved network's own scores."""
    documents = part_of(Run(run).shards(), part)
    logits = textclf.load(run).model.members["network"].logits_of(documents, 2)
    return Ranking.of(logits.sigmoid(), documents.truth).curve()


def test_the_run_learns_and_reports_its_best_epoch(trained):
    metrics = trained.metrics
    assert metrics["test"]["micro_f1"] > 0.8
    assert [epoch["documents"] for epoch in metrics["epochs"]] == [1050] * 4
    assert uncalibrated(trained.run, "valid").f1.max() == pytest.approx(
        max(e["valid"]["micro_f1"] for e in metrics["epochs"])
    )
    assert "model=auto" in trained.done.stdout
    assert "--logdir" in trained.done.stdout


@without_gpu
def test_the_fallback_takes_one_line_and_tensorflow_is_silent(trained):
    assert trained.done.stderr.count("cuDNN") == 1
    for noise in ("WARNING", "I0000", "E0000", "oneDNN", ".cc:"):
        assert noise not in trained.done.stderr


@without_gpu
def test_a_missing_gpu_is_an_error_that_says_what_to_install(tmp_path):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'GPU 0: a mock'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    done = command("train", "device=gpu", env={"PATH": str(tmp_path)}, ok=False)
    assert "tensorflow[and-cuda]" in done.stderr
    assert not (tmp_path / "outputs").exists()


def test_the_stages_account_for_the_runs_time(trained):
    stages = trained.metrics["stage_seconds"]
    assert {"shards", "network", "validation", "checkpoints", "test", "report"} <= stages.keys()
    assert min(stages.values()) > 0
    assert stages["network"] >= trained.metrics["network"]["train_seconds"] - stages["checkpoints"]
    assert sum(stages.values()) <= trained.metrics["seconds"]


def test_tensorboard_reads_times_scores_curves_and_hyperparameters(trained):
    events = EventAccumulator(str(trained.run / "tensorboard")).Reload()
    for name in ("train_seconds", "documents_per_second", "input_wait_share", "loss"):
        logged = [event.value for event in events.Scalars(f"epoch/{name}")]
        assert logged == pytest.approx([epoch[name] for epoch in trained.metrics["epochs"]])
    assert len(events.Scalars("valid/micro_f1")) == 4
    assert [len(events.Tensors(f"{own}pr/all_labels")) for own in ("", "epoch_")] == [1, 4]
    assert b"train.learning_rate" in b"".join(events.PluginTagToContent("hparams").values())


def test_tensorboard_has_the_classifiers_final_scores_beside_each_members(shipped):
    metrics = json.loads((shipped.run / "metrics.json").read_text())
    folders = {
        "": metrics,
        "network-alone": metrics["network"],
        "baseline-alone": metrics["baseline"],
    }
    for folder, scores in folders.items():
        events = EventAccumulator(str(shipped.run / "tensorboard" / folder)).Reload()
        [event] = events.Scalars("F1/valid_micro")
        assert event.value == pytest.approx(scores["valid"]["micro_f1"])
        assert min(events.Tags()["scalars"]).startswith("F1/")  # which HParams shows first


def test_the_same_seed_gives_the_same_model_from_shards_alone(trained):
    def weights(run, seed):
        keys = {"shard.dir": str(trained.shards), "train.epochs": 1, "run": run, "seed": seed}
        return read_arrays(train_with(TINY | keys)[0] / "model/weights.npz")

    first, again, other = weights("a", 1), weights("b", 1), weights("c", 2)
    assert all(np.array_equal(first[name], again[name]) for name in first)
    assert not np.array_equal(first["embedding"], other["embedding"])


def test_training_stops_early_and_saves_the_best_epoch(tmp_path):
    rows = demo_rows(190)
    # No model knows the last word, so the three parts differ only as documents.
    valid, test = (
        write_jsonl(tmp_path / f"{part}.jsonl", shifted(rows, part)) for part in ("qq", "zz")
    )
    keys = {
        "data.path": str(write_jsonl(tmp_path / "train.jsonl", rows)),
        "data.valid_path": str(valid),
        "data.test_path": str(test),
        "train.epochs": 40,
        "train.patience": 2,
        "train.learning_rate": 0.05,
    }
    run, metrics = train_with(TINY | keys)
    assert len(metrics["epochs"]) == metrics["best_epoch"] + 2 < 40
    assert metrics["test"]["loss"] == pytest.approx(metrics["valid"]["loss"], rel=1e-4)
    precisions = [epoch["valid"]["micro_average_precision"] for epoch in metrics["epochs"]]
    assert precisions[-3] == pytest.approx(uncalibrated(run, "test").average_precision, rel=1e-4)
    assert precisions[-3] != pytest.approx(precisions[-1], rel=1e-4)


@pytest.mark.parametrize(("kernel", "work"), [("keras", b"MatMul"), ("native", b"training step")])
def test_a_profile_holds_the_kernels_work(kernel, work, trained):
    keys = {"shard.dir": str(trained.shards), "train.epochs": 1, "train.profile_steps": 2}
    keys["model.kernel"] = kernel
    [profile] = train_with(TINY | keys)[0].glob("tensorboard/plugins/profile/*/*.xplane.pb")
    assert work in profile.read_bytes()


def test_a_run_that_waits_for_input_says_so(trained, monkeypatch, capsys):
    assert "waited for its input" not in trained.done.stderr

    keys = TINY | {"shard.dir": str(trained.shards), "train.epochs": 1, "train.batch_size": 300}
    epoch = Learner.epoch

    def slowly(batches):
        for batch in batches:
            time.sleep(1)
            yield batch

    monkeypatch.setattr(Learner, "epoch", lambda self, got, *rest: epoch(self, slowly(got), *rest))
    [figures] = train_with(keys)[1]["epochs"]
    assert 4 <= figures["input_wait_share"] * figures["train_seconds"] < figures["train_seconds"]
    warning = f"waited for its input {figures['input_wait_share']:.0%} of the time"
    assert warning in capsys.readouterr().err


def test_a_failed_run_can_be_tried_again_in_its_folder(trained):
    keys = TINY | {"shard.dir": str(trained.shards), "train.epochs": 1, "run": "again"}
    with pytest.raises(TextclfError, match="The loss became"):
        train(make_config(keys | {"train.learning_rate": 1e38}))
    assert len(list(train_with(keys)[0].glob("tensorboard/*"))) == 2  # epochs, and end


def test_a_finished_run_is_not_overwritten(trained):
    with pytest.raises(StorageError, match=r"nothing in it will be overwritten"):
        train(make_config({"run": str(trained.run), "seed": 1}))


def test_a_sweep_ends_with_a_ranked_table(trained, tmp_path):
    keys = TINY | {"shard.dir": trained.shards, "train.epochs": 2, "run": "sweep", "model": "lstm"}
    done = command("train", "-m", "train.learning_rate=1e-6,0.03", *words(keys))
    best, worst = done.stdout.splitlines()[-2:]
    assert "learning_rate=0.03" in best
    metrics = json.loads((tmp_path / "sweep/1/metrics.json").read_text())
    assert f"{metrics['valid']['micro_f1']:.4f}" in worst
    first, second = read_csv(tmp_path / "sweep/comparison.csv")
    assert (first["run"], second["seconds"]) == ("sweep/2", str(round(metrics["seconds"])))
    assert second["difference"].startswith("worse")
