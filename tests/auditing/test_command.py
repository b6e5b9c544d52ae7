import json
import shlex
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer

import textclf
from tests.helpers import (
    call,
    command,
    demo_rows,
    listening,
    new_subject,
    read_csv,
    train_with,
    write_jsonl,
)
from textclf.config import make_config
from textclf.errors import TextclfError
from textclf.jobs.audit import audit
from textclf.jobs.evaluate import evaluate

SHEET = "out/check.xlsx"


def audited(month, **keys):
    keys = {key.replace("__", "."): value for key, value in keys.items()}
    audit(make_config({"run": str(month.run), "input": str(month.file), "output": "out"} | keys))
    return json.loads(Path("out/audit.json").read_text())


def fill_in(month, path=SHEET, is_done=lambda number, is_right: True):
    """Check a workbook as a person would."""
    truth, book = {row["id"]: row["labels"] for row in month.rows}, openpyxl.load_workbook(path)
    for number, (id_, _, labels, mark, *_) in enumerate(book.worksheets[0].iter_rows(min_row=2)):
        true = json.dumps(truth[id_.value])
        proposed = labels.value if labels.value[0] == "[" and '"' in labels.value else None
        names = json.loads(proposed) if proposed else labels.value.replace("[]", "").split("|")
        if is_done(number, {*filter(None, names)} == {*truth[id_.value]}):
            labels.value, labels.data_type, mark.value = true, "s", "x"
    book.save(path)


def true_share(month, label):
    return sum(label in row["labels"] for row in month.rows) / len(month.rows)


def true_f1(month):
    chosen = textclf.load(month.run).predict([row["text"] for row in month.rows])
    given = [row["labels"] for row in month.rows]
    binarizer = MultiLabelBinarizer().fit([*given, *chosen])
    return f1_score(binarizer.transform(given), binarizer.transform(chosen), average="micro")


def test_shares_changes_and_the_new_subject_are_found(month):
    found = audited(month, audit__by="sent")
    shipping = found["shares"]["shipping"]
    assert shipping["low"] <= true_share(month, "shipping") <= shipping["high"]
    assert shipping["changed"]
    assert shipping["training"] < shipping["low"]
    assert list(found["by"]) == ["2026-01", "2026-02", "2026-03"]
    assert sum(own["documents"] for own in found["by"].values()) == len(month.rows)
    assert (found["changes"][0]["label"], found["changes"][0]["in"]) == ("shipping", "2026-03")
    [group] = found["new_groups"]
    assert {*group["ids"]} == {f"new{n}" for n in range(60)}
    assert len({*" ".join(new_subject(60)).split()} & {*group["words"]}) >= 3
    assert "micro_f1" not in found


def test_a_new_subject_is_found_where_a_label_takes_all_the_rest(month):
    rows = [
        row | {"labels": ["shipping" if "shipping" in row["labels"] else "other"]}
        for row in month.usual
    ]
    run, _ = train_with(
        {
            "data.path": str(write_jsonl(Path("two.jsonl"), rows[1500:])),
            "model.members": ["baseline"],
        }
    )
    [group] = audited(month, run=str(run))["new_groups"]
    assert group["size"] == 60


def test_a_refit_that_moves_the_scores_does_not_move_the_shares(month, monkeypatch):
    def refit(_, first, *others):
        return replace(first, bias=first.bias - 0.3)

    monkeypatch.setattr("textclf.members.linear.TRAINER.refit", refit)
    rng, rows = np.random.default_rng(0), demo_rows(9000, words=5)
    for row in rows:
        row["labels"] += ["vague"] * (rng.random() < (0.8 if "shipping" in row["labels"] else 0.2))
    keys = {"model.members": ["baseline"], "train.refit": True}
    run, _ = train_with(keys | {"data.path": str(write_jsonl(Path("old.jsonl"), rows[:6000]))})
    found = audited(month, run=str(run), input=str(write_jsonl(Path("new.jsonl"), rows[6000:])))
    true = np.mean(["vague" in row["labels"] for row in rows[6000:]])
    assert found["shares"]["vague"]["estimate"] == pytest.approx(true, abs=0.05)


def test_usual_texts_have_nothing_new(month):
    found = audited(month, input=str(write_jsonl(Path("usual.jsonl"), month.usual)))
    assert (found["new_groups"], found["drift"]) == ([], [])
    assert not any(own["changed"] for own in found["shares"].values())


def test_the_printed_commands_lead_to_a_score_and_then_halve_its_interval(month):
    def run_printed(done):
        [line] = [own for own in done.stdout.splitlines() if "-m textclf.audit" in own]
        done = command("audit", *shlex.split(line)[3:])
        return done, json.loads(Path("out/audit.json").read_text())

    done = command("audit", f"run={month.run}", f"input={month.file}", "output=out")
    fill_in(month)
    before = Path(SHEET).read_bytes()
    done, first = run_printed(done)
    assert first["micro_f1"]["low"] <= true_f1(month) <= first["micro_f1"]["high"]
    assert (
        first["shares"]["baking"]["low"]
        <= true_share(month, "baking")
        <= first["shares"]["baking"]["high"]
    )
    assert "labels that the model lacks: baking" in done.stderr

    done, _ = run_printed(done)
    fill_in(month, "out/check-2.xlsx")
    _, second = run_printed(done)
    assert second["checked"] == 200 + first["rows_to_halve"]
    widths = [own["micro_f1"]["high"] - own["micro_f1"]["low"] for own in (first, second)]
    assert 0.3 < widths[1] / widths[0] < 0.65
    assert Path(SHEET).read_bytes() == before


@pytest.mark.parametrize(
    ("is_done", "checked", "note"),
    [
        (lambda number, _: number < 80, 80, ""),
        (lambda number, _: number % 40 != 7, 195, "5 rows among the checked ones were passed over"),
        (lambda number, _: number < 5, None, "Only 5 rows are checked"),
        (lambda _, is_right: not is_right, None, "mark the right ones too"),
        (lambda number, _: number >= 100, None, "The 100 checked rows are not used"),
    ],
)
def test_a_partly_checked_sheet_gives_honest_figures_or_says_why_not(month, is_done, checked, note):
    audited(month)
    fill_in(month, SHEET, is_done)
    found = audited(month, data__path=SHEET)
    assert found.get("checked") == checked
    assert note in " ".join(found["notes"])
    if checked:
        assert found["micro_f1"]["low"] <= true_f1(month) <= found["micro_f1"]["high"]


def test_a_checked_sheet_is_never_replaced_and_fits_only_its_own_file(month, capsys):
    audited(month)
    fill_in(month)
    before = Path(SHEET).read_bytes()
    audited(month, audit__by="sent")
    assert Path(SHEET).read_bytes() == before
    assert "add it as data.path" in capsys.readouterr().err

    in_reverse = write_jsonl(Path("sorted.jsonl"), month.rows[::-1])
    assert audited(month, input=str(in_reverse), data__path=SHEET)["checked"] == 200
    other = write_jsonl(Path("other.jsonl"), demo_rows(1000, seed=9))
    with pytest.raises(TextclfError, match="was not drawn from this input"):
        audited(month, input=str(other), data__path=SHEET)
    with pytest.raises(TextclfError, match="scored by audit"):
        evaluate(make_config({"run": str(month.run), "data.path": SHEET}))


@pytest.mark.parametrize(
    "keys", [["output=out/check.csv"], ["data.path=out/check.csv", "output=done.csv"]]
)
def test_the_labelling_page_goes_through_a_sheet_in_its_order(month, keys):
    audited(month, audit__sheet="out/check.csv", audit__count=30)
    truth, listed = {row["id"]: row["labels"] for row in month.rows}, read_csv("out/check.csv")
    words = [sys.executable, "-m", "textclf.label", "serve.port=0", "model=linear", *keys]
    with listening(words) as server:
        document = call(server.url + "next", {})[1]["document"]
        for row in listed[:25]:
            assert document["id"] == row["id"]
            assert all(name in row["why_suggested"] for name in document["ticked"])
            decision = {"document": document["name"], "labels": truth[row["id"]]}
            document = call(server.url + "decisions", {"decisions": [decision]})[1]["document"]
    assert audited(month, data__path=keys[-1].removeprefix("output="))["checked"] == 25


def test_a_new_group_becomes_a_label(month):
    audited(month)
    with listening(
        [sys.executable, "-m", "textclf.label", "serve.port=0", "output=out/new-1.xlsx"]
    ) as server:
        assert "shipping" in dict(call(server.url + "labels")[1]["labels"])
        document = call(server.url + "next", {})[1]["document"]
        for _ in range(25):
            decision = {"document": document["name"], "labels": ["baking"]}
            document = call(server.url + "decisions", {"decisions": [decision]})[1]["document"]
    sheet = openpyxl.load_workbook("out/new-1.xlsx").worksheets[0]
    waiting = {id_ for id_, _, _, mark, *_ in sheet.values if not mark}
    others = [row["text"] for row in month.rows if row["id"] in waiting]
    command("train", f"train.start_from={month.run}", "data.path=out/new-1.xlsx", "run=again")
    assert textclf.load("again").predict(others) == [["baking"]] * 35


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["north", "south", ""], ["north", "south", "(blank)"]),
        (["1767225600", "1769904000123"], ["2026-01", "2026-02"]),
        (["Feb 3, 2026", "2026-01-05T10:00:00Z", "20260301"], ["2026-01", "2026-02", "2026-03"]),
        (["10115", "80331"], ["10115", "80331"]),
        (["01/02/2026", "01/03/2026"], "day first or the month first"),
        ([f"shop {n}" for n in range(300)], "over 240 values"),
    ],
)
def test_a_column_gives_months_or_groups_or_a_reason(month, cells, expected):
    rows = [row | {"where": cells[n % len(cells)]} for n, row in enumerate(month.usual[:300])]
    keys = {"input": str(write_jsonl(Path("by.jsonl"), rows)), "audit__by": "where"}
    if isinstance(expected, list):
        assert list(audited(month, **keys)["by"]) == expected
    else:
        with pytest.raises(TextclfError, match=expected):
            audited(month, **keys)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"input": None}, "input=FILE"),
        ({"audit__by": "snet"}, "audit.by"),
        ({"input": "empty.jsonl"}, "no documents"),
    ],
)
def test_a_slip_is_named(month, keys, message):
    Path("empty.jsonl").touch()
    with pytest.raises(TextclfError, match=message):
        audited(month, **keys)


def test_it_works_with_classes_a_hierarchy_and_a_feature_column(month):
    rows = [
        {
            "id": row["id"],
            "text": row["text"],
            "shop": "ab"[n % 2],
            "labels": [f"all::{row['labels'][0]}"],
        }
        for n, row in enumerate(month.usual)
        if row["labels"]
    ]
    keys = {"labels.hierarchy": "::", "data.feature_columns": "shop", "model.members": ["baseline"]}
    run, _ = train_with(keys | {"data.path": str(write_jsonl(Path("old.jsonl"), rows[:1500]))})
    month = type(month)(run=run, file=write_jsonl(Path("new.jsonl"), rows[1500:]), rows=rows[1500:])
    alone = audited(month, audit__by="shop")
    fill_in(month)
    for found in (alone, audited(month, data__path=SHEET)):
        shares = {name: own["estimate"] for name, own in found["shares"].items()}
        assert shares.pop("all") == pytest.approx(1, abs=0.01)
        assert sum(shares.values()) == pytest.approx(1, abs=0.01)
        assert shares["all::shipping"] == pytest.approx(
            true_share(month, "all::shipping"), abs=0.03
        )
    assert {*alone["by"]} == {"a", "b"}
    assert found["checked"] == 200


def test_an_export_finds_the_same_and_one_document_is_enough(month):
    command("export", f"run={month.run}", "output=export")
    assert audited(month, run="export") == audited(month)
    one = audited(month, input=str(write_jsonl(Path("one.jsonl"), month.rows[:1])))
    assert all(
        0 <= own["low"] <= own["estimate"] <= own["high"] <= 1 for own in one["shares"].values()
    )


def test_the_page_shows_the_findings_as_text(month, page):
    found = audited(month, audit__by="sent")
    page.goto(Path("out/report.html").absolute().as_uri())
    first = page.locator("#shares tbody tr").first.inner_text()
    assert first.split()[:3] == ["shipping", "▲", f"{found['shares']['shipping']['estimate']:.1%}"]
    assert (
        page.locator("#charts figure")
        .first.locator("g.changed title")
        .last.text_content()
        .startswith("2026-03")
    )
    assert "<img src=x" in page.inner_text(".group")
    page.fill("#filter", "script")
    assert page.locator("#shares tbody td.text").all_inner_texts() == ["<script>alert(1)</script>"]
    assert page.locator("#charts figcaption").all_inner_texts() == ["<script>alert(1)</script>"]
