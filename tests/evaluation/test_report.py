import json
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import precision_recall_fscore_support

import textclf
from tests.helpers import HOSTILE, command, demo_rows, documents_of, press, read_csv, write_jsonl
from textclf.corpus.demo import _TOPICS
from textclf.corpus.documents import Document, Documents
from textclf.evaluation.copies import Copies
from textclf.evaluation.evaluating import Evaluation
from textclf.report.contents import Report
from textclf.report.details import short_id
from textclf.report.writer import write_report
from textclf.scoring.decision import DecisionRule
from textclf.scoring.metrics import Outcome
from textclf.scoring.scores import Scores, label_matrix
from textclf.system.sheets import unguard_cell


def column(page, number):
    return page.locator(f"#per-label tbody tr:visible td:nth-child({number})").all_inner_texts()


def test_the_table_of_labels_equals_scikit_learns(shipped):
    classifier = textclf.load(shipped.export)
    valid = documents_of(shipped.shards, "valid")
    truth, said = (
        label_matrix(lists, classifier.labels)[0]
        for lists in ([d.labels for d in valid], classifier.predict(d.text for d in valid))
    )
    rows = {unguard_cell(row["label"]): row for row in read_csv(shipped.run / "labels.csv")}
    expected = precision_recall_fscore_support(truth, said, zero_division=0)
    keys = ("precision", "recall", "f1", "support", "threshold")
    for key, values in zip(keys, (*expected, classifier.thresholds), strict=True):
        found = [float(rows[name][key]) for name in classifier.labels]
        assert found == pytest.approx(values, abs=1e-5)


def test_lost_labels_head_the_likely_errors_and_no_cell_is_a_formula(shipped):
    rows, by_id = read_csv(shipped.run / "label_errors.csv"), {r["id"]: r for r in shipped.rows}
    assert len(rows) >= 3
    for row in rows[:3]:
        topic = _TOPICS[
            {v: k for k, v in HOSTILE.items()}.get(label := unguard_cell(row["label"]), label)
        ]
        assert row["problem"] == "missing"
        assert any(subject.lower() in row["text"].lower() for subject in topic.subjects)
        assert unguard_cell(row["text"]) == by_id[row["id"]]["text"]
    cells = [cell for row in rows + read_csv(shipped.run / "labels.csv") for cell in row.values()]
    assert "'=SUM(A1)" in cells
    assert not any(cell.startswith("=") for cell in cells)


def test_a_runs_page_is_whole_offline_and_shows_text_as_text(shipped, page, tmp_path):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    (alone := tmp_path / "alone.html").write_bytes((shipped.run / "report.html").read_bytes())
    page.goto(alone.as_uri())
    metrics = json.loads((shipped.run / "metrics.json").read_text())
    card = page.locator(".card").first.inner_text()
    assert f"{metrics['valid']['micro_f1']:.3f}" in card
    assert f"baseline: {metrics['baseline']['valid']['micro_f1']:.3f}" in card
    assert set(HOSTILE.values()) <= set(column(page, 1))
    assert "<img src=x onerror=alert(1)>" in page.inner_text("body")
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)
    assert page.locator("figure:visible").count() == 6
    assert "More documents would" in page.inner_text("#steps + div")
    for link in page.locator("a[href$='.csv']").all():
        assert (shipped.run / link.get_attribute("href")).is_file()
    assert page.locator("a[href$='.csv']").count() == 3
    assert "1,500" in page.inner_text("#data + div")
    assert requests == [alone.as_uri()]


def open_report(page, folder, count):
    """Open the report of random scores for `count` labels, and return what it was made from."""
    rng = np.random.default_rng(0)
    truth = rng.random((1500, count)) < 0.9 / np.arange(1, count + 1)
    values = (0.6 * rng.random(truth.shape) + 0.4 * truth).astype(np.float32)
    labels, rule = [f"label {n}" for n in range(count)], DecisionRule(np.full(count, 0.58))
    scores = Scores.dense(values)
    outcome = Outcome.of(scores, rule.chosen(scores), sparse.csr_array(truth * 1), rule)
    given = [tuple(labels[label] for label in np.flatnonzero(own)) for own in truth]
    documents = [Documents.of([Document(str(n), "word " * n, own) for n, own in enumerate(given)])]
    evaluation = Evaluation.of(outcome, {}, documents, Copies.of_documents(documents, None))
    write_report(folder, Report("title", labels, {"file": evaluation}))
    page.goto((folder / "report.html").as_uri())
    return SimpleNamespace(labels=labels, truth=truth, chosen=values >= np.float64(0.58))


@pytest.mark.parametrize("count", [6, 736])
def test_labels_sort_and_filter_and_suit_a_phone_and_a_keyboard(count, page, tmp_path):
    made = open_report(page, tmp_path, count)
    stops = "[...document.querySelectorAll('a, button, input, summary')]"
    assert page.evaluate(f"{stops}.filter(node => node.tabIndex >= 0).length") < 40
    page.click("button:text-is('Examples')")
    supports = [int(cell.replace(",", "")) for cell in column(page, 2)]
    assert supports == sorted(made.truth.sum(0), reverse=True)
    page.click("button:text-is('Label')")
    assert column(page, 1) == made.labels
    page.focus("#per-label tbody [tabindex='0']")
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    assert page.inner_text("dialog h2") == "label 2"
    page.keyboard.press("Escape")
    assert page.inner_text(":focus") == "label 2"
    page.fill("#filter", "  LABEL  5 ")
    assert column(page, 1) == [name for name in made.labels if name.startswith("label 5")]
    page.set_viewport_size({"width": 360, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.locator("#per-label tbody button:visible").first.bounding_box()["height"] < 30
    page.fill("#filter", "nothing")
    assert "No label matches" in page.inner_text("#shown")


def test_one_click_opens_the_weakest_labels_own_mistakes(page, tmp_path):
    made = open_report(page, tmp_path, 200)
    precision, recall, f1, support = precision_recall_fscore_support(made.truth, made.chosen)
    worst = np.where(support >= 10, f1, 2).argmin()
    assert f1.min() < f1[worst]
    press(page, "#weakest button")
    assert page.inner_text("dialog h2") == made.labels[worst]
    truth, chosen = made.truth[:, worst], made.chosen[:, worst]
    for kind, is_mistake in {"missed": truth & ~chosen, "wrong": chosen & ~truth}.items():
        ids = list(map(int, page.locator(f"#{kind} li bdi.soft").all_inner_texts()))
        assert ids
        assert is_mistake[ids].all()
        total = is_mistake.sum()
        assert page.inner_text(f"#{kind} h3").endswith(f": {total}")
        assert ("mistakes.csv" in page.inner_text(f"#{kind}")) == (len(ids) < total)
    assert "confused with: label" in page.inner_text("#confused")
    dot = page.get_attribute("#curve .dot", "d").removeprefix("M").partition("h")[0]
    assert dot in page.get_attribute("#curve polyline", "points").split()
    expected = 100 * recall[worst], 100 * precision[worst]
    assert tuple(map(float, dot.split(","))) == pytest.approx(expected, abs=0.1)


def test_among_thousands_of_labels_each_opens_with_its_mistakes_and_a_file_has_all(page, tmp_path):
    made = open_report(page, tmp_path, 4000)
    missed, wrong = made.truth & ~made.chosen, made.chosen & ~made.truth
    listed = json.loads(page.evaluate("document.querySelector('#details').content.textContent"))
    for kind, mistakes in {"missed": missed, "wrong": wrong}.items():
        has_some = [bool(listed["labels"][str(n)][kind]["surest"]) for n in range(4000)]
        assert has_some == mistakes.any(axis=0).tolist()
    found = {row["id"]: row for row in read_csv(tmp_path / "mistakes.csv")}
    assert list(map(int, found)) == np.flatnonzero((missed | wrong).any(axis=1)).tolist()
    for id_, row in found.items():
        for column_name, mistakes in {"missed": missed, "wrongly_predicted": wrong}.items():
            names = {made.labels[label] for label in np.flatnonzero(mistakes[int(id_)])}
            assert {*row[column_name].split("|")} - {"", "[]"} == names


def test_a_label_is_found_by_its_exact_name_and_has_an_address(page, tmp_path):
    open_report(page, tmp_path, 200)
    press(page, "button:text-is('Examples')")
    press(page, "button:text-is('Examples')")  # so that longer names would come first
    page.fill("#filter", "Label 1")
    assert column(page, 1)[0] == "label 1"
    page.press("#filter", "Enter")
    assert page.inner_text("dialog h2") == "label 1"
    address = page.url
    press(page, "#confused button")
    assert page.inner_text("dialog h2") != "label 1"
    page.go_back()
    page.wait_for_selector("dialog h2:text-is('label 1')")
    page.go_back()
    page.wait_for_selector("dialog", state="hidden")
    page.goto("about:blank")
    page.goto(address)
    assert page.inner_text("dialog h2") == "label 1"
    assert "given" not in page.inner_text("body").lower()


def test_columns_places_and_commands_that_work_after_a_move(page):
    rows = demo_rows(900)
    for number, row in enumerate(rows):
        row |= {"shop": ["north", "south"][number % 2], "row": str(number % 7) + "x"}
        row["labels"] += ["cold"] * (number % 2 == 0 and number % 60 > 0)
    rows += [{"id": f"new{n}", "text": row["text"]} for n, row in enumerate(demo_rows(50, seed=5))]
    write_jsonl(Path("a.jsonl"), rows)
    keys = "data.path=a.jsonl", "data.feature_columns=[shop,row]", "model=linear", "run=first"
    said = command("train", *keys, "data.blank_labels=unlabelled").stdout
    run = Path(shutil.move("first", "my run")).absolute()
    page.goto((run / "report.html").as_uri())

    gains = {
        own.split()[0]: float(own.split()[-4])
        for own in page.locator("#column-gains tr:has(td)").all_inner_texts()
    }
    assert gains["shop"] > 5 > 1 > abs(gains["row"])
    [error, *_] = (own for own in read_csv(run / "label_errors.csv") if own["label"] == "cold")
    line = Path(error["file"]).read_text().splitlines()[int(error["row"]) - 1]
    assert (json.loads(line)["id"], error["shop"]) == (error["id"], "north")
    assert error["feature_row"].endswith("x")
    shown = page.locator("#errors ~ .cases li", has_text=f"a.jsonl, row {error['row']}")
    assert "shop north" in shown.first.inner_text()
    press(page, "#per-label button:text-is('cold')")
    assert "shop north" in page.locator("#wrong li").first.inner_text()

    advised = [line.removeprefix("Next: ") for line in said.splitlines() if "Next: " in line]
    assert advised
    assert all(advice in page.text_content("#steps") for advice in advised)
    assert str(Path("first").absolute()) in page.inner_text("#moved")
    Path("elsewhere").mkdir()
    for printed in page.locator("pre").all_text_contents():
        subprocess.run(printed, shell=True, cwd="elsewhere", check=True)
    assert {path.name for path in Path("elsewhere").iterdir()} == {"next.xlsx", "errors.xlsx"}


def test_a_long_id_keeps_its_row_number():
    cut = short_id(f"exports/{'support-tickets-' * 9}.csv:12345")
    assert cut.startswith("exports/") and cut.endswith(".csv:12345") and len(cut) == 80
    assert short_id("a.csv:2") == "a.csv:2"
