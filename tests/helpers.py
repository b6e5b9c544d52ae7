"""What several test files need: corpora on disk, and commands as real processes."""

import csv
import json
import os
import re
import subprocess
import sys
import tempfile
import urllib.error
import urllib.request
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import tokenizers
from prometheus_client.parser import text_string_to_metric_families
from safetensors.numpy import save_file

from textclf.cli.composing import compose
from textclf.config import make_config
from textclf.corpus.demo import tickets
from textclf.datasets.dataset import Dataset
from textclf.datasets.preparing import prepare
from textclf.datasets.shards import Shards
from textclf.jobs.train import train
from textclf.training.plan import choose_run_keys

ROOT = Path(__file__).parents[1]
TINY = {"model.embedding_size": 16, "model.units": 16, "train.batch_size": 32}
HOSTILE = {"billing": "<script>alert(1)</script>", "refund": "=SUM(A1)", "login": "[bold]"}


def shared(name):
    path = ROOT.parent / "shared" / name
    if not path.exists():
        pytest.skip(f"../shared/{name} is not beside this checkout")
    return path


def write_jsonl(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), "utf-8")
    return path


def demo_rows(count, words=12, seed=1):
    return [
        {"id": d.id, "text": d.text, "labels": list(d.labels)} for d in tickets(count, words, seed)
    ]


def rows_for_both_members(count, seed=1):
    """Return demo tickets, among which each of the two members alone can label some.

    Only the network knows which of two distant words came first. Only the baseline, which reads
    runs of characters, can tell the ending of a word that occurs once.
    """
    rows, rng = demo_rows(count, seed=seed), np.random.default_rng(seed)
    for row in rows[::5]:
        label, first, last = [("shipping", "north", "south"), ("login", "south", "north")][
            rng.integers(2)
        ]
        text = f"Ticket {rng.integers(1e6)} please {first} please please {last} please"
        row |= {"text": text, "labels": [label]}
    for row in rows[1::10]:
        label, ending = [("billing", "ophile"), ("refund", "ography")][rng.integers(2)]
        word = "".join(rng.choice(list("bcdfgklm"), 8)) + ending
        row |= {"text": f"Hello, this is about the {word} again. Thanks.", "labels": [label]}
    return rows


def shifted(rows, last_word):
    """Return rows with the labels of the rows before them, and a further word in each text."""
    return [
        {"text": f"{row['text']} {last_word}", "labels": rows[n - 1]["labels"]}
        for n, row in enumerate(rows)
    ]


def foreign_texts(count):
    """Return texts that have nothing in common with the demo tickets."""
    return [f"Wir messen Galaxie {n} und ihre Rotverschiebung im Infrarot" for n in range(count)]


def new_subject(count):
    """Return texts in the tickets' language, on a subject that they never have."""
    rng = np.random.default_rng(0)
    words = ["oven", "dough", "yeast", "flour", "crust", "knead", "loaf", "butter", "bake", "rye"]
    return [f"Hello, my {' '.join(rng.choice(words, 5))} is wrong. Thanks." for _ in range(count)]


def word_pieces(size=200):
    """Return a WordPiece vocabulary: single characters, then the demo's most frequent words.

    The library's trainer breaks ties at random, which would give each test run another model.
    """
    text = " ".join(row["text"] for row in demo_rows(300)).lower()
    characters = sorted(set(text) - {" "})
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *characters]
    pieces += [f"##{character}" for character in characters if character.isalpha()]
    pieces += [word for word, _ in Counter(re.findall(r"\w\w+", text)).most_common()]
    return {piece: number for number, piece in enumerate(pieces[:size])}


def write_model(folder):
    """Write a tiny model as Hugging Face lays one out. Return its tokenizer and its vectors."""
    tokenizer = tokenizers.BertWordPieceTokenizer(word_pieces())
    folder.mkdir()
    tokenizer.save(str(folder / "tokenizer.json"))
    table = (
        np.random.default_rng(0).normal(1, 2, (tokenizer.get_vocab_size(), 24)).astype("float32")
    )
    tensors = {"embeddings.word_embeddings.weight": table, "position_embeddings.weight": table[:9]}
    save_file(tensors, folder / "model.safetensors")
    return tokenizer, table


def write_encoder(folder, width=64, has_graph=True):
    """Write a one-layer BERT with random weights, whose vectors still tell words apart."""
    tokenizer, _ = write_model(folder)
    rng, size = np.random.default_rng(0), tokenizer.get_vocab_size()
    tables = {"word": (size, 1), "position": (512, 0.02), "token_type": (2, 0.02)}
    tensors = {
        f"embeddings.{name}_embeddings.weight": rng.normal(0, deviation, (rows, width))
        for name, (rows, deviation) in tables.items()
    }
    layer = "encoder.layer.0"
    for name in ("embeddings", f"{layer}.attention.output", f"{layer}.output"):
        tensors[f"{name}.LayerNorm.weight"] = np.ones(width)
        tensors[f"{name}.LayerNorm.bias"] = np.zeros(width)
    dense = ["attention.output.dense", "intermediate.dense", "output.dense"]
    for name in [*dense, *(f"attention.self.{part}" for part in ("query", "key", "value"))]:
        tensors[f"{layer}.{name}.weight"] = rng.normal(0, 0.05, (width, width))
        tensors[f"{layer}.{name}.bias"] = np.zeros(width)
    save_file({k: v.astype("float32") for k, v in tensors.items()}, folder / "model.safetensors")
    config = {"model_type": "bert", "vocab_size": size, "max_position_embeddings": 512}
    config |= {"hidden_size": width, "intermediate_size": width}
    config |= {"num_hidden_layers": 1, "num_attention_heads": 2}
    (folder / "config.json").write_text(json.dumps(config))
    if has_graph:
        (folder / "onnx").mkdir()
        write_token_graph(folder / "onnx/model.onnx", tensors["embeddings.word_embeddings.weight"])


def write_token_graph(path, table, output="last_hidden_state"):
    """Stand in for a published graph. A token's state is its row of the table."""
    import onnx

    graph = onnx.parser.parse_model(
        f"""<ir_version: 7, opset_import: ["" : 11]>
        g (int64[b, t] input_ids, int64[b, t] attention_mask) => (float[b, t, w] {output})
        {{ {output} = Gather(table, input_ids) }}"""
    )
    graph.graph.initializer.append(onnx.numpy_helper.from_array(np.float32(table), "table"))
    onnx.save(graph, path)


def cases(names):
    """Return members or recipes as test cases. The one that needs PyTorch has its own target."""
    return [pytest.param(n, marks=[pytest.mark.encoder] * (n == "encoder")) for n in names]


def shard(path, **keys):
    """Shard a file. Keys are spelt with __ for the dot."""
    keys = {key.replace("__", "."): value for key, value in keys.items()}
    return prepare(make_config({"data.path": str(path), **keys}))


def part_of(shards, *names):
    """Return some parts of the shards, or of those in a folder."""
    return Dataset.of(Shards.open(shards) if isinstance(shards, Path) else shards).part(*names)


def documents_of(shards, *names):
    return [document for batch in part_of(shards, *names).batches() for document in batch]


def tokens_in(words):
    """Return each text's tokens."""
    distinct = list(words.distinct)
    return [[distinct[n] for n in own] for own in np.split(words.indices, words.starts[1:])[:-1]]


def train_with(keys):
    """Train here, from a config or its keys. Return the run's folder and its metrics.json."""
    run = train(make_config(keys) if isinstance(keys, dict) else keys)
    return run.folder, json.loads((run.folder / "metrics.json").read_bytes())


def keys_for(size, *arguments):
    """Return the keys that a command line comes to on a corpus of a size."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("textclf.training.plan._corpus_size", lambda *_: size)
        return choose_run_keys(compose(list(arguments)), None, {}, may_fold=False)


def words(keys):
    return [f"{key}={value}" for key, value in keys.items()]


def command(name, *arguments, cwd=None, stdin="", env=None, ok=True):
    done = subprocess.run(
        [sys.executable, "-m", f"textclf.{name}", *map(str, arguments)],
        cwd=cwd,
        input=stdin,
        env=os.environ | (env or {}),
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=600,
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert (done.returncode == 0) == ok, done.stderr
    return done


def press(page, selector):
    """Click as a hand does: the page has time to change between the press and the release."""
    target = page.locator(selector).first
    target.scroll_into_view_if_needed()
    box = target.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    page.mouse.down()
    page.wait_for_timeout(250)
    page.mouse.up()


def read_csv(path):
    with open(path, encoding="utf-8-sig", newline="") as file:  # noqa: PTH123
        return list(csv.DictReader(file))


def server(run, *keys, python=sys.executable, env=None):
    """Serve a run on a free loopback port."""
    return listening([python, "-m", "textclf.serve", f"run={run}", "serve.port=0", *keys], env)


@contextmanager
def listening(command_line, env=None):
    """Yield a real server that prints its address: its `url`, its `process` and its `log()`."""
    with tempfile.NamedTemporaryFile() as file:
        log = Path(file.name).read_text
        options = {"stdout": subprocess.PIPE, "stderr": file, "text": True}
        with subprocess.Popen(command_line, env=os.environ | (env or {}), **options) as process:
            try:
                line = process.stdout.readline()
                assert line, log()
                yield SimpleNamespace(url=line.split()[-1], process=process, log=log)
            finally:
                process.terminate()
        assert "Traceback" not in log(), log()


@contextmanager
def serving(*arguments, **options):
    """Yield only the address of such a server."""
    with server(*arguments, **options) as started:
        yield started.url


def metrics(url, headers=None):
    """Return what /metrics gives, by each figure's name and the values of its labels."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(urllib.request.Request(url + "metrics", None, headers or {})) as answer:
        families = text_string_to_metric_families(answer.read().decode())
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


def call(url, body=None, headers=None, parse=json.loads):
    """Return the status and the parsed bytes of the answer. A dict is sent as JSON."""
    data = json.dumps(body).encode() if isinstance(body, dict) else body
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(urllib.request.Request(url, data, headers or {}), timeout=120) as answer:
            return answer.status, parse(answer.read())
    except urllib.error.HTTPError as error:
        return error.code, parse(error.read())


def write_parts(folder, rows, count):
    """Deal rows out to the JSON Lines files of a new folder, in order."""
    folder.mkdir()
    size = -(-len(rows) // count)
    for number in range(count):
        part = rows[number * size : (number + 1) * size]
        (folder / f"{number:04}.jsonl").write_bytes(
            "".join(json.dumps(row) + "\n" for row in part).encode()
        )
    return folder


def contents(folder):
    """Return the bytes of each file under a folder or a URL."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}
