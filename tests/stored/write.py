"""Archive what a checkout's own commands write.

    python -m tests.stored.write CHECKOUT NAME [KEY=VALUE …]

With further keys, only two recipes are trained, and no estimator is pickled.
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

import onnx

from tests.helpers import command, demo_rows, write_encoder
from tests.processes import ended, saved_step, started, wait_until
from textclf.system.records import StoredFile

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
ROWS = [
    {"text": text, "desk": desk, "amount": amount, "opened": opened}
    for text, desk, amount, opened in zip(
        TEXTS,
        ["north", "south|east", "", "unheard of"],
        ["12.5", "700", "", "1e6"],
        ["2024-01-31", "2023-07-04", "", "2030-01-01"],
        strict=True,
    )
]
# Runs that are more than a recipe. Each is exported too.
FEATURE_KEYS = {
    "columns": ["data.path=table.csv", "data.feature_columns=[desk,amount,opened]"],
    "hierarchy": ["data.path=table.csv", "labels.hierarchy=parents.csv", "train.linear_tree=true"],
    "topics": ["data.path=table.csv", "data.unlabelled_path=pool.csv", "model.members=[topics]"],
    "first": [
        *("data.unlabelled_path=pool.csv", "labels.descriptions=meanings.csv"),
        *("model.members=[sentences]", "encoder.name=example/tiny", "encoder.int8=false"),
    ],
}
PICKLE = """
import json, pickle, sys, textclf
rows, texts = json.loads(sys.argv[1]), json.loads(sys.argv[2])
model = textclf.TextClassifier("linear", threads=1, settings={"train.linear_characters": False})
model.fit([row["text"] for row in rows], [row["labels"] for row in rows])
sys.stdout.buffer.write(pickle.dumps((model, texts, model.predict_proba(texts))))
"""
PREDICT = """
import json, sys, textclf
model, texts = textclf.load(sys.argv[1]), json.loads(sys.argv[2])
scores = model.predict_proba(texts).tolist()
print(json.dumps({"names": model.labels, "labels": model.predict(texts), "scores": scores}))
"""


def write_corpus():
    """Neither file has ids, and the test part has a label of its own."""
    rows = demo_rows(380, words=8)
    rows[-1]["labels"].append("late_arrival")
    for name, part in (("tickets.csv", rows[:350]), ("later.csv", rows[350:])):
        cells = [(row["text"], "|".join(row["labels"])) for row in part]
        write_csv(name, [("text", "labels"), *cells])


def cache_a_model(cache):
    """Lay a tiny model out as Hugging Face's cache does, under the name example/tiny."""
    repository = cache / "models--example--tiny"
    (repository / "snapshots").mkdir(parents=True)
    write_encoder(repository / "snapshots/only", width=8)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text("only")
    os.environ |= {"HF_HUB_CACHE": str(cache), "HF_HUB_OFFLINE": "1"}


def predictions(folder, texts=TEXTS):
    program = [sys.executable, "-c", PREDICT, folder, json.dumps(texts)]
    return json.loads(subprocess.check_output(program))


def write_csv(name, rows):
    with Path(name).open("w", newline="") as file:
        csv.writer(file).writerows(rows)


def write_feature_runs():
    """Write a run and an export for each of `FEATURE_KEYS`. Return what they must give."""
    rows = [("text", "labels", "desk", "amount", "opened")]
    for n, row in enumerate(demo_rows(150, words=8, seed=2)):
        desk = "north" if "billing" in row["labels"] else ["south", "south|east"][n % 2]
        labels = "|".join(row["labels"]) or "[]"
        rows.append((row["text"], labels, desk, 5.5 * n, f"2023-{n % 12 + 1:02}-{n % 28 + 1:02}"))
    write_csv("table.csv", rows)
    write_csv("pool.csv", [("text",), *((row["text"],) for row in demo_rows(1100, 8, seed=3))])
    write_csv("parents.csv", [("billing", "money"), ("refund", "money"), ("login", "account")])
    meanings = {"billing": "An invoice", "login": "A password", "shipping": "A parcel"}
    write_csv("meanings.csv", [("label", "description"), *meanings.items()])
    expected = {}
    for name, keys in FEATURE_KEYS.items():
        run, export = f"runs/{name}", f"exports/{name}"
        shared = ["model=linear", "model.baseline=true", "shard.count=1", "threads=1"]
        columns = ["data.label_column=labels"] * (name != "first")
        command("train", *shared, *columns, *keys, f"run={run}")
        command("export", f"run={run}", f"output={export}")
        shutil.rmtree(f"{run}/checkpoints", ignore_errors=True)
        expected |= {folder: predictions(folder, ROWS) for folder in (run, export)}
    return {"rows": ROWS, "by_feature": expected}


def write_pickle(target):
    arguments = map(json.dumps, (demo_rows(60, words=8), TEXTS))
    target.write_bytes(subprocess.check_output([sys.executable, "-c", PICKLE, *arguments]))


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


def forget_paths(graph):
    """Take the stack traces out of a graph from PyTorch, and mend the hash that covers it."""
    before, model = StoredFile.of(graph), onnx.load(graph)
    for node in model.graph.node:
        del node.metadata_props[:]
    onnx.save(model, graph)
    description = json.loads(graph.with_name("model.json").read_text())
    description["files"][description["files"].index(before.model_dump())] = StoredFile.of(
        graph
    ).model_dump()
    graph.with_name("model.json").write_text(json.dumps(description, indent=1))


def archive(target):
    def anonymous(entry):
        return entry.replace(uid=0, gid=0, uname="", gname="", deep=False)

    for path in Path().rglob("*.json"):
        path.write_text(path.read_text().replace(str(Path.cwd()), HOME))
    for path in Path().rglob("encoder.onnx"):
        forget_paths(path)
    for path in Path().rglob("report.html"):
        path.unlink()
    for path in Path("exports").rglob("*.zip"):  # The first export has the same source.
        path.write_bytes(b"")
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
        if not sys.argv[3:]:
            found |= write_feature_runs()
            write_pickle(target.with_name(f"{sys.argv[2]}.pickle"))
        Path("expected.json").write_text(json.dumps(found, indent=1) + "\n")
        archive(target)
