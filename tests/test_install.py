"""The package, built as users get it, runs the job away from the checkout."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from pathlib import Path

import pytest

from tests.helpers import ROOT, TINY, call, demo_rows, serving, words, write_jsonl
from textclf.runs.export import SOURCE, write_container_files

UV = [sys.executable, "-m", "uv", "--quiet"]


def run(*command_line, **options):
    done = subprocess.run(list(map(str, command_line)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_trains_from_any_folder(source, tmp_path):
    copy = tmp_path / "copy"
    skipped = shutil.ignore_patterns(".*", "data", "outputs", "__pycache__")
    shutil.copytree(ROOT, copy, ignore=skipped)
    if source == "wheel":
        run(*UV, "build", cwd=copy)  # makes an sdist, and the wheel from that
        [package] = (copy / "dist").glob("*.whl")
    else:
        git = ["git", "-C", copy, "-c", "user.name=test", "-c", "user.email=test@example.org"]
        for step in (["init"], ["add", "."], ["commit", "-m", "Test"]):
            run(*git, *step)
        package = f"git+{copy.as_uri()}"
    run(*UV, "venv", "--python", sys.executable, "env")
    run(*UV, "pip", "install", "--python", "env/bin/python", "--no-deps", package)
    [site] = Path("env/lib").glob("*/site-packages")
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    shutil.rmtree(copy)
    assert str(site) in run("env/bin/python", "-c", "import textclf; print(textclf.__file__)")
    keys = TINY | {"demo.documents": 200, "train.epochs": 1, "model": "cudnn_lstm"}
    bare = {"PATH": "", "XDG_CACHE_HOME": str(tmp_path / "cache")}  # with no compiler to be found
    if source == "git":  # One install is enough to compile anew for.
        keys["model.kernel"] = "keras"
    assert "micro F1" in run("env/bin/textclf", "train", *words(keys), "run=run", env=bare)
    kernel = json.loads(Path("run/metrics.json").read_text())["kernel"]
    assert kernel == keys.get("model.kernel", "native")
    if source == "wheel":
        run("env/bin/textclf", "export", "run=run", "output=model")
        write_container_files(tmp_path)
        assert Path("model", SOURCE).read_bytes() == Path(SOURCE).read_bytes()


@pytest.mark.slow
def test_the_dockerfiles_steps_give_an_install_that_serves_with_no_tensorflow(shipped):
    dockerfile = (shipped.export / "Dockerfile").read_text()
    steps, warm_up = re.findall("^RUN (.*)", dockerfile.replace("\\\n", ""), re.MULTILINE)
    unpack, install = map(shlex.split, steps.split("&&"))
    shutil.copy(shipped.export / re.findall(r"^COPY (\S+) \.", dockerfile, re.MULTILINE)[0], ".")
    run(sys.executable, *unpack[1:])
    run(*UV, "venv", "--python", sys.executable, "env")
    pins = ["--constraints", ROOT / "requirements.lock"]
    run(
        *UV,
        "pip",
        "install",
        "--python",
        "env/bin/python",
        *pins,
        install[-1].removesuffix("[fast]"),
    )
    program, *keys = json.loads(re.findall("^CMD (.*)", dockerfile, re.MULTILINE)[0])
    assert "port: 8000" in run(f"env/bin/{program}", *keys, "--cfg", "job")
    for heavy in ("tensorflow", "pyarrow", "numba"):
        assert not list(Path("env/lib").glob(f"*/site-packages/{heavy}*"))
    labelled = write_jsonl(Path("new.jsonl"), demo_rows(50, seed=9))
    assert "micro F1" in run(
        "env/bin/textclf", "evaluate", f"run={shipped.export}", f"input={labelled}"
    )
    text = shipped.rows[1]["text"]
    line = run("env/bin/textclf", "predict", f"run={shipped.export}", input=text)
    assert sorted(json.loads(line)["labels"]) == shipped.rows[1]["labels"]
    with serving(shipped.export, python="env/bin/python") as url:
        [found] = call(url + "predict", {"texts": [text], "explain": True})[1]["predictions"]
    assert sorted(found["explanations"]) == shipped.rows[1]["labels"]
    for words_ in (["train"], ["predict", f"run={shipped.run}", "text=a"]):
        done = subprocess.run(["env/bin/textclf", *words_], capture_output=True, text=True)
        assert done.stderr.startswith("Error: This needs tensorflow")

    run(*UV, "pip", "install", "--python", "env/bin/python", *pins, install[-1])
    env = os.environ | {"XDG_CACHE_HOME": str(Path("cache").absolute())}
    module = shlex.split(warm_up)[1:-1]
    subprocess.run(["env/bin/python", *module, shipped.export], env=env, check=True)
    compiled = set(Path("cache").rglob("*.code"))
    write_jsonl(Path("many.jsonl"), demo_rows(3000, seed=9))
    for keys in (["input=many.jsonl"], [f"text={text}", "explain=true"]):
        words_ = ["env/bin/textclf", "predict", f"run={shipped.export}", *keys]
        subprocess.run(words_, env=env, check=True, capture_output=True)
    assert compiled and set(Path("cache").rglob("*.code")) == compiled


def test_a_clean_checkout_has_data_and_outputs_and_ignores_their_contents():
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a checkout")
    assert run("git", "-C", ROOT, "ls-files", "data", "outputs").split() == [
        "data/.gitignore",
        "outputs/.gitignore",
    ]
    assert len(run("git", "-C", ROOT, "check-ignore", "data/a.csv", "outputs/b").split()) == 2


def test_the_lite_package_asks_for_what_the_full_one_does():
    full, lite = (
        tomllib.loads((folder / "pyproject.toml").read_text())["project"]
        for folder in (ROOT, ROOT / "lite")
    )
    extras = [name for names in full["optional-dependencies"].values() for name in names]
    assert set(lite["dependencies"]) < {*full["dependencies"], *extras}
    assert lite["version"] == full["version"]
