"""No command writes over what it should not, or makes texts more readable than they were."""

import stat
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import command, demo_rows, write_jsonl


@pytest.mark.parametrize(
    "line",
    [
        "predict output=in.jsonl < in.jsonl",
        "predict output=link.jsonl input=/dev/stdin < in.jsonl",
        "predict input=in.jsonl output=./link.jsonl",
        "predict input=in.jsonl >> in.jsonl",
        "predict < in.jsonl >> link.jsonl",
        "evaluate input=metrics.json output=.",
    ],
)
def test_the_input_survives(line, shipped, tmp_path):
    before = write_jsonl(tmp_path / "in.jsonl", demo_rows(5)).read_bytes()
    Path("link.jsonl").symlink_to("in.jsonl")
    Path("metrics.json").hardlink_to("in.jsonl")
    script = f"{sys.executable} -m textclf {line} run={shipped.export}"
    done = subprocess.run(script, shell=True, stderr=subprocess.PIPE, text=True, timeout=120)
    assert (done.returncode, "is the input" in done.stderr) == (1, True), done.stderr
    assert Path("in.jsonl").read_bytes() == Path("metrics.json").read_bytes() == before


def test_the_model_survives(shipped):
    keys = [f"run={shipped.export}", "text=a", f"output={shipped.export / 'model.json'}"]
    done = subprocess.run([sys.executable, "-m", "textclf.predict", *keys], capture_output=True)
    assert b"is part of the model" in done.stderr


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


@pytest.fixture
def writers(shipped, tmp_path):
    """Each command that takes `output`: its words, and one file that it writes."""
    write_jsonl(tmp_path / "new.jsonl", demo_rows(30, seed=5))
    run = f"run={shipped.export}"
    return {
        "predict": ([run, "input=new.jsonl", "output=out.csv"], "out.csv"),
        "compare": ([shipped.run, "output=out.csv"], "out.csv"),
        "evaluate": ([run, "data.path=new.jsonl", "output=."], "metrics.json"),
        "demo": (["demo.documents=5", "output=out.csv"], "out.csv"),
    }


@pytest.mark.parametrize("name", ["predict", "compare", "evaluate", "demo"])
def test_only_an_empty_file_or_an_unchanged_earlier_output_is_replaced(name, writers):
    keys, file = writers[name][0], Path(writers[name][1])
    file.touch(0o640)
    command(name, *keys)
    ours = file.read_bytes()
    command(name, *keys)
    assert (file.read_bytes(), mode(file)) == (ours, 0o640)
    file.write_bytes(ours + b"a person's correction\n")
    done = command(name, *keys, ok=False)
    assert "overwrite=true" in done.stderr and "Reading" not in done.stderr
    file.chmod(0o444)
    assert "write-protected" in command(name, *keys, "overwrite=true", ok=False).stderr
    assert file.read_bytes().endswith(b"correction\n")
    file.chmod(0o644)
    command(name, *keys, "overwrite=true")
    assert file.read_bytes() == ours


def test_a_corpus_that_the_model_does_not_know_of_and_another_kind_of_output_survive(writers):
    command("compare", *writers["compare"][0])
    for name, output in [
        ("predict", "new.jsonl"),
        ("suggest", "new.jsonl"),
        ("predict", "out.csv"),
    ]:
        before, run = Path(output).read_bytes(), writers["predict"][0][0]
        keys = (
            ["text=a"]
            if name == "predict"
            else [f"input={write_jsonl(Path('in.jsonl'), [{'text': 'a b'}])}"]
        )
        assert (
            "as textclf left it" in command(name, run, *keys, f"output={output}", ok=False).stderr
        )
        assert Path(output).read_bytes() == before


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.jsonl"])
def test_bare_predictions_from_another_machine_are_replaced_and_a_table_is_not(name, writers):
    keys, elsewhere = writers["predict"][0][:2], Path(f"elsewhere/{name}")
    for keeps_columns in ("false", "true"):
        command("predict", *keys, f"output={elsewhere}", f"keep_columns={keeps_columns}")
        moved = elsewhere.rename(f"{keeps_columns}-{name}")
        command("predict", *keys, f"output={moved}", ok=keeps_columns == "false")


def test_an_edited_model_card_is_not_replaced_unasked(shipped):
    command("export", f"run={shipped.run}", "output=model")
    Path("model/README.md").write_text("# Model card: with my own notes")
    assert "README.md" in command("export", f"run={shipped.run}", "output=model", ok=False).stderr
    command("export", f"run={shipped.run}", "output=model", "overwrite=true")


def test_what_is_made_from_a_private_corpus_is_private(tmp_path):
    write_jsonl(tmp_path / "a.jsonl", demo_rows(100))
    write_jsonl(tmp_path / "b.jsonl", demo_rows(50, seed=2)).chmod(0o600)
    Path("a.jsonl").chmod(0o644)
    public = command("train", "data.path=a.jsonl", "model=linear", "run=public", "shard.dir=shards")
    assert (
        mode("public/report.html")
        == mode("shards/documents.parquet")
        == mode(write_jsonl(Path("c"), []))
    ), public
    Path("a.jsonl").chmod(0o600)
    Path("out.csv").touch(0o644)
    command("train", "data.path=a.jsonl", "model=linear", "run=run", "shard.dir=shards")
    command("export", "run=run", "output=export")
    command("predict", "run=public", "input=b.jsonl", "keep_columns=true", "output=out.csv")
    command("evaluate", "run=public", "data.path=b.jsonl", "output=scores")
    command("suggest", "run=run", "suggest.errors=true", "output=check.csv")
    folders = [path for name in ("run", "export", "scores") for path in Path(name).rglob("*")]
    files = [*folders, *Path("shards").glob("*.*[dt]"), Path("out.csv"), Path("check.csv")]
    assert [path for path in files if path.is_file() and mode(path) & 0o077] == []
