"""The manual's commands and examples run, and show what they really print."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.helpers import ROOT, call, command, demo_rows, serving

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
ENV = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
ENV |= {"ARGS": "", "MAKEFLAGS": ""}  # or those of `make test` would reach the manual's make
ADDRESS = "http://127.0.0.1:8000/"
FRACTION = re.compile(r"(?<![\d.])[-+]?\d\.\d+(?![.]\d)")


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)


def shell(line):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    done = subprocess.run(line, shell=True, env=ENV, **pipes)
    assert done.returncode == 0, done.stdout
    return done.stdout


def follow(script, servers):
    """Type a block of commands, and return what they print. A server gets any free port."""
    printed = ""
    for line in script.splitlines():
        program, *arguments = shlex.split(line, comments=True)
        if program == "pip":  # test_install.py installs.
            assert arguments == ["install", ".[onnx,serve]"]
        elif program == "make":  # It would write into the checkout, so take its last step here.
            steps = shell(f"make --dry-run --no-print-directory -C {ROOT} {shlex.join(arguments)}")
            corpus = arguments[-1].removeprefix("DATA=")
            printed += shell(
                f"CORPUS={corpus}; {steps.splitlines()[-1].removeprefix('.venv/bin/')}"
            )
        elif arguments[0] == "serve":
            servers.url = servers.enter_context(serving(arguments[1].removeprefix("run=")))
            assert call(servers.url + "health")[0] == 200
            printed += f"Serving model at {ADDRESS}\n"
        elif program == "curl":
            printed += shell(line.replace(ADDRESS, servers.url) + " --noproxy '*'")
        else:
            printed += shell(line)
    return printed


def is_shown_by(shown, printed):
    """Compare two outputs, with any spacing and anything in place of `…`.

    Whole numbers must be the same. Fractions may be off by rounding on another CPU.
    """
    shown, printed = (re.sub(r"[\s#]+", " ", text).strip() for text in (shown, printed))
    pieces = (FRACTION.split(piece.strip()) for piece in shown.split("…"))
    pattern = ".*".join(f"({FRACTION.pattern})".join(map(re.escape, own)) for own in pieces)
    if not (match := re.fullmatch(pattern, printed)):
        return False
    found, expected = ([*map(float, texts)] for texts in (match.groups(), FRACTION.findall(shown)))
    return found == pytest.approx(expected, abs=0.005)


def test_the_tutorial_prints_what_it_shows():
    if not shutil.which("curl"):
        pytest.skip("curl is not on PATH")
    compared = 0
    with ExitStack() as servers:
        for kind, content in blocks("docs/tutorial.md"):
            if kind == "sh":
                printed = follow(content, servers)
            else:
                assert is_shown_by(content, printed), printed
                compared += 1
    assert compared == 8


@pytest.mark.slow
def test_the_readmes_commands_and_the_python_examples_run():
    command("demo", "output=tickets.csv", "demo.documents=2000", "demo.words=12")
    in_a_clone, installed = (content for kind, content in blocks("README.md") if kind == "sh")
    with ExitStack() as servers:
        assert '"labels":["billing"]' in follow(in_a_clone, servers)
        shutil.rmtree("outputs")
        follow(installed, servers)
    command("shard", "data.path=tickets.csv", "shard.dir=shards")
    rows = demo_rows(200)
    for page in ("README.md", "docs/python.md"):
        for code in (content for kind, content in blocks(page) if kind == "python"):
            names = {"texts": [r["text"] for r in rows], "labels": [r["labels"] for r in rows]}
            exec(re.sub(r"(?m)^(.*\))  # (\[.*\])$", r"assert \1 == \2", code), names)
    scored = command("evaluate", "predictions=theirs.jsonl", "shard.dir=shards").stdout
    assert float(re.findall(r"precision@1 +(\S+)", scored)[0]) > 0.8


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.is_file()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


@pytest.mark.slow
def test_the_example_member_keeps_the_contract(tmp_path):
    [code] = (content for kind, content in blocks("docs/members.md") if kind == "python")
    (tmp_path / "centroid.py").write_text(code)
    (tmp_path / "register.py").write_text(
        "from textclf.members import MEMBERS\nMEMBERS['centroid'] = 'centroid'"
    )
    contract = ROOT / "tests/members/test_contract.py"
    chosen = "-k 'centroid or together and network'"
    said = shell(f"PYTHONPATH={tmp_path} python -m pytest -q -p register {contract} {chosen}")
    assert "9 passed" in said
