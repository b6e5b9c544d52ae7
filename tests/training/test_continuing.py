import numpy as np
import pytest

import textclf
from tests.helpers import demo_rows, write_jsonl
from textclf.config import make_config
from textclf.errors import ConfigError
from textclf.system.storage import read_arrays
from textclf.training.training import train


def test_known_words_and_labels_keep_their_weights(shipped, tmp_path, capsys):
    rows = [row for row in shipped.rows[:300] if "shipping" not in row["labels"]]
    rows += [{"text": f"aardvark number {n}", "labels": ["animal"]} for n in range(40)]
    keys = {"data.path": str(write_jsonl(tmp_path / "new.jsonl", rows)), "train.epochs": 1}
    keys |= {"train.start_from": str(shipped.run), "train.learning_rate": 1e-30}
    folder, _ = train(make_config(keys))
    old, new = (textclf.load(run).model for run in (shipped.run, folder))
    before, after = (read_arrays(run / "model/weights.npz") for run in (shipped.run, folder))
    assert set(new.members["network"].tokenizer.vocabulary) >= {
        *old.members["network"].tokenizer.vocabulary,
        "aardvark",
    }
    places = [
        new.members["network"].tokenizer.vocabulary.index(token)
        for token in old.members["network"].tokenizer.vocabulary
    ]
    np.testing.assert_array_equal(after["embedding"][places], before["embedding"])
    assert {*new.labels} ^ {*old.labels} == {"animal", "shipping"}
    for label in {*new.labels} & {*old.labels}:
        for name in ("output_kernel", "output_bias", "key_kernel", "vote_kernel"):
            own = after[name][..., new.labels.index(label)]
            np.testing.assert_array_equal(own, before[name][..., old.labels.index(label)])
    np.testing.assert_array_equal(after["forward_recurrent"], before["forward_recurrent"])
    for said in (capsys.readouterr().err, (folder / "report.html").read_text()):
        assert "will not have them: shipping." in said
        assert "which flatters the scores" in said


def test_a_short_continued_run_scores_well_and_another_shape_is_refused(trained, tmp_path):
    path = write_jsonl(tmp_path / "new.jsonl", demo_rows(400, words=20, seed=9))
    keys = {"data.path": str(path), "train.epochs": 1, "train.start_from": str(trained.run)}
    assert train(make_config(keys))[1]["valid"]["micro_f1"] > 0.7
    with pytest.raises(ConfigError, match=r"model\.units=16, not 64"):
        train(make_config(keys | {"model.units": 64}))
