"""The package, built as users get it, runs the job away from the checkout."""

import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.helpers import ROOT, TINY, words

UV = [sys.executable, "-m", "uv", "--quiet"]


def run(*command_line, **options):
    done = subprocess.run(list(map(str, command_line)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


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
    keys = TINY | {"demo.documents": 200, "train.epochs": 1, "model": "lstm"}
    assert "micro F1" in run("env/bin/textclf", "train", *words(keys))
