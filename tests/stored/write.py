"""Write this version's stored formats from the demo corpus: python -m tests.stored.write NAME

Add a folder whenever a format's version rises. Never change or remove an earlier one.
"""

import json
import shutil
import sys
import tempfile
from contextlib import chdir, suppress
from pathlib import Path
from unittest.mock import patch

import textclf
from textclf.config import make_config
from textclf.nn.trainer import Trainer
from textclf.recipes import recipe_keys
from textclf.workflows import exporting
from textclf.workflows.training import train

KEYS = recipe_keys("auto") | {
    "model.embedding_size": 8,
    "model.units": 8,
    "model.bidirectional": True,
    "train.epochs": 3,
    "train.learning_rate": 0.03,
    "train.precision": "float32",
    "train.checkpoint_minutes": 0,
    "shard.dir": "shards",
    "threads": 1,
    "device": "cpu",
}
DEMO = {"demo.documents": 420, "demo.words": 8, "split.valid": 0.5, "shard.count": 2}
TEXTS = ["I was charged twice and want a refund.", "My password locked me out!", "", "未知 Ünï"]


def write(target):
    train(make_config(KEYS | DEMO | {"run": "run"}))
    exporting.run(make_config({"run": "run", "output": "export"}))
    real = Trainer.train

    def stopping(self, *arguments):
        if self.step == 10:
            raise InterruptedError
        return real(self, *arguments)

    with patch.object(Trainer, "train", stopping), suppress(InterruptedError):
        train(make_config(KEYS | {"run": "unfinished"}))
    min(Path("unfinished").glob("checkpoints/step-*")).unlink()
    classifier = textclf.load("run")
    expected = {"texts": TEXTS, "labels": classifier.predict(TEXTS), "keys": KEYS}
    expected["scores"] = classifier.predict_proba(TEXTS).tolist()
    Path("expected.json").write_text(json.dumps(expected, indent=1) + "\n")
    for path in Path().rglob("*.json"):
        path.write_text(path.read_text().replace(f"{Path.cwd()}/", ""))
    shutil.rmtree("run/checkpoints")
    shutil.copytree(
        ".", target, ignore=shutil.ignore_patterns("data", "tensorboard", "*.html", "*.csv")
    )


if __name__ == "__main__":
    folder = Path(__file__).parent / sys.argv[1]
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        write(folder)
