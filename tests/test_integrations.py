"""The examples of docs/integrations.md run on the real libraries, with no TensorFlow."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import textclf
from tests.helpers import ROOT, demo_rows, train_with, write_jsonl

pytestmark = pytest.mark.integrations
BIN = ROOT / ".venv/integrations/bin"  # which `make test-integrations` fills
ENV = {
    "PATH": os.pathsep.join([str(BIN), str(Path(sys.executable).parent), os.environ["PATH"]]),
    "SPARK_LOCAL_IP": "127.0.0.1",
    "PYSPARK_SUBMIT_ARGS": "--master local[2] --conf spark.ui.enabled=false pyspark-shell",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_TRACKING_URI": "sqlite:///mlflow.db",
    "UV_PYTHON_DOWNLOADS": "never",
}


def run(program, *arguments):
    words = [BIN / program, *arguments]
    done = subprocess.run(words, env=os.environ | ENV, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def run_example(library, ending=""):
    page = (ROOT / "docs/integrations.md").read_text()
    [code] = re.findall(rf"^## {library}\n.*?^```python\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    Path("example.py").write_text(code + ending)
    return run("python", "example.py")


def labels_written():
    return pq.read_table("labelled.parquet").sort_by("id")["labels"].to_pylist()


@pytest.fixture
def expected(shipped):
    """The labels of new.parquet, which has several batches, a missing text and an empty one."""
    shutil.copytree(shipped.export, "model")
    texts = [None, "", *(row["text"] for row in shipped.rows * 8)]
    pq.write_table(pa.table({"id": range(len(texts)), "text": texts}), "new.parquet", 3000)
    return textclf.load("model").predict([text or "" for text in texts])


@pytest.mark.parametrize("library", ["DuckDB", "Polars"])
def test_a_column_is_labelled(expected, library):
    run_example(library)
    assert labels_written() == expected


def test_each_spark_worker_unpacks_the_model_once(expected):
    counting = """
import os, uuid
def copies(batches):
    name = vars(model.value).setdefault("copy", str(uuid.uuid4()))
    for _ in batches:
        yield pa.record_batch({"worker": [os.getpid()], "copy": [name]})
found = frame.repartition(12).mapInArrow(copies, "worker long, copy string").collect()
print(len(found), len({row.worker for row in found}), len({row.copy for row in found}))
"""
    tasks, workers, copies = map(int, run_example("Spark", counting).split()[-3:])
    assert labels_written() == expected
    assert copies == workers < tasks


def test_spark_passes_the_feature_columns():
    shops = ["north", "south"] * 200
    rows = [
        {"id": number, "text": row["text"], "shop": shop, "labels": [shop]}
        for number, (row, shop) in enumerate(zip(demo_rows(400), shops, strict=True))
    ]
    keys = {"data.feature_columns": "shop", "model.members": ["baseline"], "run": "model"}
    train_with(keys | {"data.path": str(write_jsonl(Path("old.jsonl"), rows))})
    pq.write_table(pa.Table.from_pylist(rows).drop_columns("labels"), "new.parquet")
    run_example("Spark")
    assert labels_written() == [[shop] for shop in shops]


def test_a_model_logged_to_mlflow_loads_in_a_fresh_environment(expected):
    uri = run_example("MLflow").split()[-1]
    shutil.rmtree("model")
    shutil.rmtree("textclf-source")
    texts = pq.read_table("new.parquet")["text"].to_pylist()[:50]
    Path("in.json").write_text(json.dumps({"dataframe_records": [{"text": t} for t in texts]}))
    files = "--input-path", "in.json", "--output-path", "out.json"
    run("mlflow", "models", "predict", "--model-uri", uri, "--env-manager", "uv", *files)
    assert json.loads(Path("out.json").read_text())["predictions"] == expected[:50]
