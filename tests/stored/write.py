"""Archive what a checkout's own commands write.

    python -m tests.stored.write CHECKOUT NAME [KEY=VALUE …]

With further keys, only two recipes are trained.
Add an archive whenever a format's version rises. Never change or remove an earlier one.
"""

import csv
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from contextlib import chdir
from pathlib import Path

from tests.helpers import command, demo_rows, write_encoder
from tests.processes import ended, saved_step, started, wait_until

HOME = "{HOME}"  # stands for the folder that an archive is unpacked in
TEXTS = ["I was charged twice and want a refund.", "My password locked me out!", "", "未知 Ünï"]
SHARED_KEYS = [
    *("data.path=tickets.csv", "split.valid=0.6", "shard.count=2", "tokenizer.max_tokens=12"),
    *("model.embedding_size=8", "model.units=8", "train.epochs=2", "train.batch_size=8"),
    *("train.learning_rate=0.03", "train.precision=float32", "threads=1", "device=cpu"),
]
OWN_KEYS = {
    "auto": ["data.test_path=later.csv", "train.checkpoint_minutes=0"],
    # Not in int8, whose rounding may fall differently on another CPU.
    "pretrained": ["tokenizer.pretrained=example/tiny", "encoder.int8=false"],
    "encoder": ["encoder.name=example/tiny", "encoder.int8=false"],
}
PREDICT = """
import json, sys, textclf
model, texts = textclf.load(sys.argv[1]), sys.argv[2:]
scores = model.predict_proba(texts).tolist()
print(json.dumps({"names": model.labels, "labels": model.predict(texts), "scores": scores}))
"""


def write_corpus():
    """Neither file has ids, and the test part has a label of its own."""
    rows = demo_rows(380, words=8)
    rows[-1]["labels"].append("late_arrival")
    for name, part in (("tickets.csv", rows[:350]), ("later.csv", rows[350:])):
        with Path(name).open("w", newline="") as file:
            cells = [(row["text"], "|".join(row["labels"])) for row in part]
            csv.writer(file).writerows([("text", "labels"), *cells])


def cache_a_model(cache):
    """Lay a tiny model out as Hugging Face's cache does, under the name example/tiny."""
    repository = cache / "models--example--tiny"
    (repository / "snapshots").mkdir(parents=True)
    write_encoder(repository / "snapshots/only", width=8)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text("only")
    os.environ |= {"HF_HUB_CACHE": str(cache), "HF_HUB_OFFLINE": "1"}


def predictions(folder):
    return json.loads(subprocess.check_output([sys.executable, "-c", PREDICT, folder, *TEXTS]))


def write_runs(recipes, more_keys):
    """Write a run of each recipe, a stopped run and an export. Return what they must give."""
    write_corpus()
    shared = [*SHARED_KEYS, *more_keys]
    keys = {name: [f"model={name}", *shared, *OWN_KEYS.get(name, [])] for name in recipes}
    expected = {"texts": TEXTS, "keys": keys}
    for name in recipes:
        command("train", *keys[name], f"run=runs/{name}")
        expected[f"runs/{name}"] = predictions(f"runs/{name}")
        if name != "auto":
            shutil.rmtree(f"runs/{name}/checkpoints")
    command("export", "run=runs/auto", "output=export")
    expected["export"] = predictions("export")
    with started("-m", "textclf.train", *keys["auto"], "run=stopped") as process:
        wait_until(lambda: saved_step("stopped") > 3, process)
        process.terminate()
        ended(process, 143)
    expected["stopped_at"] = saved_step("stopped")
    shutil.copytree("runs/auto", "extended")
    command("train", *keys["auto"], "run=extended", "train.epochs=3")
    expected["extended"] = predictions("extended")
    shutil.rmtree("extended/checkpoints")
    return expected


def archive(target):
    def anonymous(entry):
        return entry.replace(uid=0, gid=0, uname="", gname="", deep=False)

    for path in Path().rglob("*.json"):
        path.write_text(path.read_text().replace(str(Path.cwd()), HOME))
    for path in Path().rglob("report.html"):
        path.unlink()
    with tarfile.open(target, "w:xz") as file:
        for path in sorted(Path().iterdir()):
            file.add(path, filter=anonymous)


if __name__ == "__main__":
    checkout, target = Path(sys.argv[1]).absolute(), Path(__file__).parent / f"{sys.argv[2]}.tar.xz"
    os.environ["PYTHONPATH"] = str(checkout)
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryDirectory() as home, chdir(home):
        cache_a_model(Path(cache))
        recipes = sorted(path.stem for path in checkout.glob("conf/model/*.yaml"))
        found = write_runs(["auto", "lstm"] if sys.argv[3:] else recipes, sys.argv[3:])
        Path("expected.json").write_text(json.dumps(found, indent=1) + "\n")
        archive(target)
