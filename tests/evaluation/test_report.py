import json
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import precision_recall_fscore_support

import textclf
from tests.helpers import HOSTILE, documents_of, read_csv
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
    assert "More documents would" in page.inner_text("#next + div")
    for link in page.locator("a[href$='.csv']").all():
        assert (shipped.run / link.get_attribute("href")).is_file()
    assert page.locator("a[href$='.csv']").count() == 2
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
    documents = [Documents.of([Document(str(n), "word " * n) for n in range(len(truth))])]
    evaluation = Evaluation.of(outcome, {}, documents, Copies.of_documents(documents, None))
    write_report(folder, Report("title", labels, {"file": evaluation}))
    page.goto((folder / "report.html").as_uri())
    return SimpleNamespace(labels=labels, truth=truth, chosen=values >= 0.58)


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
    page.click("#weakest button")
    assert page.inner_text("dialog h2") == made.labels[worst]
    truth, chosen = made.truth[:, worst], made.chosen[:, worst]
    for kind, is_mistake in {"missed": truth & ~chosen, "wrong": chosen & ~truth}.items():
        ids = list(map(int, page.locator(f"#{kind} li bdi.soft").all_inner_texts()))
        assert ids
        assert is_mistake[ids].all()
        total = is_mistake.sum()
        expected = f": {total}" if len(ids) == total else f": {len(ids)} of {total}"
        assert expected in page.inner_text(f"#{kind} h3")
    assert "confused with: label" in page.inner_text("#confused")
    dot = page.get_attribute("#curve .dot", "d").removeprefix("M").partition("h")[0]
    assert dot in page.get_attribute("#curve polyline", "points").split()
    expected = 100 * recall[worst], 100 * precision[worst]
    assert tuple(map(float, dot.split(","))) == pytest.approx(expected, abs=0.1)


def test_a_long_id_keeps_its_row_number():
    cut = short_id(f"exports/{'support-tickets-' * 9}.csv:12345")
    assert cut.startswith("exports/") and cut.endswith(".csv:12345") and len(cut) == 80
    assert short_id("a.csv:2") == "a.csv:2"
