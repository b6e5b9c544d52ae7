"""What any released version wrote must still open, and predict the same."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import textclf
from tests.helpers import documents_of
from textclf.config import make_config
from textclf.datasets.shards import Shards
from textclf.jobs.evaluate import evaluate as evaluation
from textclf.jobs.export import export as exporting
from textclf.jobs.train import train
from textclf.runs.run import Run
from textclf.system.storage import read_arrays, write_arrays


@pytest.fixture(params=sorted(Path(__file__).parent.glob("v[0-9]*")), ids=lambda path: path.name)
def expected(request):
    shutil.copytree(request.param, ".", dirs_exist_ok=True)
    return json.loads(Path("expected.json").read_text())


@pytest.mark.parametrize("folder", ["run", "export"])
def test_a_model_predicts_the_same(folder, expected):
    classifier = textclf.load(folder)
    assert classifier.predict(expected["texts"]) == expected["labels"]
    np.testing.assert_allclose(
        classifier.predict_proba(expected["texts"]), expected["scores"], atol=1e-5
    )
    retuned = textclf.load(folder, goal="micro_f1").thresholds
    np.testing.assert_allclose(retuned, classifier.thresholds)


def test_shards_give_the_tokens_of_their_documents(expected):
    shards = Shards.open(Path("shards"))
    batches = textclf.dataset("shards", "train").as_numpy_iterator()
    stored = [np.trim_zeros(row).tolist() for ids, _ in batches for row in ids]
    encoded = shards.tokenizer().encode([d.text for d in documents_of(shards, "train")])
    assert sorted(stored) == sorted(ids.tolist() for ids in encoded)


def test_a_checkpoint_carries_on(expected, capsys):
    """Its kernel drew other dropout masks, so it is test_released.py that compares scores."""
    train(make_config(expected["keys"] | {"run": "unfinished"}))
    assert "Resuming at step 10," in capsys.readouterr().err
    assert textclf.load("unfinished").predict(expected["texts"]) == expected["labels"]


def test_a_newer_checkpoint_is_refused_and_kept(expected):
    [path] = Run(Path("unfinished")).checkpoints.paths()
    newer = np.frombuffer(b'{"format_version": 99}', np.uint8)
    write_arrays(path, read_arrays(path) | {"progress.json": newer})
    with pytest.raises(textclf.TextclfError, match="Upgrade textclf"):
        train(make_config(expected["keys"] | {"run": "unfinished"}))
    assert path.exists()


def test_a_run_from_before_reports_is_evaluated_and_exported(expected):
    Path("run/samples.json").unlink()
    settings = json.loads(Path("run/config.json").read_text())
    kept = {key: settings["shards"][key] for key in ("fingerprint", "settings", "layout")}
    older = {"format_version": 1, "config": settings["config"], "shards": kept}
    Path("run/config.json").write_text(json.dumps(older))
    evaluation(make_config({"run": "run", "shard.dir": "shards", "output": "scores"}))
    assert "linear baseline" in Path("scores/report.html").read_text()
    exporting(make_config({"run": "run"}))
    assert textclf.load("run/export").predict(expected["texts"]) == expected["labels"]
