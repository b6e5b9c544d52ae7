"""The Hub's real client, against a small stand-in for its server on loopback."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import numpy as np
import pytest
from safetensors.numpy import save_file

from tests.helpers import write_model
from textclf.errors import ConfigError
from textclf.text.pretrained import find_pretrained
from textclf.text.words import is_english

NEW, OLD = "a" * 40, "b" * 40
FIND = """
import json, sys
from textclf.errors import ConfigError
from textclf.text.pretrained import find_pretrained
def outcome(name):
    try:
        return find_pretrained(name).model.source
    except ConfigError as error:
        return str(error)
print(json.dumps({name: outcome(name) for name in sys.argv[1:]}))
"""
FIND_OPTIONAL = FIND.replace("model.source", "model.find('modules.json')").replace(
    "import json, sys", "import json, sys, time; time.sleep = lambda _: None  # between retries"
)


@pytest.fixture
def hub(tmp_path):
    write_model(tmp_path / "plain")
    shutil.copytree("plain", "pickled", ignore=shutil.ignore_patterns("*.safetensors"))
    (tmp_path / "pickled/pytorch_model.bin").write_text("never read")

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            if "/resolve/" not in self.path:
                return self.answer(404, {}, b"")
            _, _, name, _, revision, file = self.path.split("/", 5)
            commit = {"main": NEW, "v1": OLD, NEW: NEW, OLD: OLD}.get(revision)
            if name == "gated":
                return self.answer(401, {"X-Error-Code": "GatedRepo"}, b"")
            if name.isdigit() and file == "modules.json":
                return self.answer(int(name), {}, b"")
            if not (tmp_path / name).is_dir():
                return self.answer(404, {"X-Error-Code": "RepoNotFound"}, b"")
            if not commit:
                return self.answer(404, {"X-Error-Code": "RevisionNotFound"}, b"")
            if not (tmp_path / name / file).exists():
                return self.answer(
                    404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit}, b""
                )
            body = (tmp_path / name / file).read_bytes()
            self.answer(
                200, {"X-Repo-Commit": commit, "ETag": hashlib.sha1(body).hexdigest()}, body
            )

        do_GET = do_HEAD

        def answer(self, status, headers, body):
            self.send_response(status)
            for name, value in (headers | {"Content-Length": len(body)}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body * (self.command == "GET"))

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def outcomes(address, *names, script=FIND, **more):
    env = {
        k: v for k, v in os.environ.items() if not k.startswith("HF_") and "proxy" not in k.lower()
    }
    env |= {"HF_ENDPOINT": address, "HF_HOME": "home", **more}
    return json.loads(subprocess.check_output([sys.executable, "-c", script, *names], env=env))


def test_each_way_for_a_name_to_fail_has_its_own_message(hub):
    expected = {
        "a/plain": f"a/plain@{NEW}",
        "a/plain@v1": f"a/plain@{OLD}",
        "a/plain@v9": "a revision that the model does not have",
        "a/gated": "is gated",
        "a/absent": "no model on Hugging Face",
        "./no/such/folder": "is no file or folder here",
        "a/pickled": "That is a pickle",
    }
    for name, said in outcomes(hub, *expected).items():
        assert expected[name] in said
    offline = outcomes(hub, "a/plain", f"a/plain@{OLD}", "a/other", HF_HUB_OFFLINE="1")
    assert offline["a/plain"] == f"a/plain@{NEW}"
    assert offline[f"a/plain@{OLD}"] == f"a/plain@{OLD}"
    assert "cannot be reached" in offline["a/other"]


@pytest.mark.parametrize("status", ["429", "503"])
def test_a_busy_hub_is_not_taken_for_a_missing_file(status, hub):
    shutil.copytree("plain", status)
    found = outcomes(hub, "a/plain", f"a/{status}", script=FIND_OPTIONAL)
    assert found["a/plain"] is None
    assert f"refused its modules.json with status {status}" in found[f"a/{status}"]


def vectors(folder):
    return find_pretrained(str(folder)).vectors([], 10**6)[1]


def test_sharded_weights_are_read_and_a_missing_shard_is_named(tmp_path):
    write_model(tmp_path / "m")
    expected = vectors("m")
    (tmp_path / "m/model.safetensors").rename("m/model-2.safetensors")
    places = {
        "other": "model-1.safetensors",
        "embeddings.word_embeddings.weight": "model-2.safetensors",
    }
    (tmp_path / "m/model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
    np.testing.assert_array_equal(vectors("m"), expected)
    (tmp_path / "m/model-2.safetensors").unlink()
    with pytest.raises(ConfigError, match=r"lacks the shard model-2\.safetensors"):
        vectors("m")


def test_model2vecs_tokens_share_rows_and_have_weights(tmp_path):
    _, table = write_model(tmp_path / "m")
    rng = np.random.default_rng(0)
    mapping, weights = rng.integers(7, size=len(table)), rng.random(len(table), np.float32)
    save_file({"embeddings": table[mapping] * weights[:, None]}, "m/model.safetensors")
    expected = vectors("m")
    save_file(
        {"embeddings": table[:7], "mapping": mapping, "weights": weights}, "m/model.safetensors"
    )
    np.testing.assert_array_equal(vectors("m"), expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The parcel never came, and I want my money back.", True),
        ("How long can boiled eggs keep?", True),
        ("Das Paket ist nie angekommen, was soll ich also tun?", False),
        ("Le colis n'est jamais arrivé, on me doit 20 euros.", False),
        ("El paquete no ha llegado a mi casa.", False),
        ("包裹一直没有到，我要退款。", False),
    ],
)
def test_english_is_told_from_other_languages(text, expected):
    assert is_english([text]) == expected
