import json

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import precision_recall_fscore_support

import textclf
from tests.helpers import HOSTILE, read_csv
from textclf.corpus.document import Document
from textclf.evaluation.report.contents import Report
from textclf.evaluation.report.writer import write_report
from textclf.evaluation.scoreboard import Scoreboard
from textclf.scoring.outcome import Outcome, label_matrix
from textclf.scoring.scores import Scores
from textclf.shards.folder import Shards
from textclf.system.sheets import unguarded


def column(page, number):
    return page.locator(f"#per-label tbody tr:visible td:nth-child({number})").all_inner_texts()


def test_the_table_of_labels_equals_scikit_learns(shipped):
    classifier = textclf.load(shipped.export)
    valid = list(Shards.open(shipped.shards).documents("valid"))
    truth, said = (
        label_matrix(lists, classifier.labels)[0]
        for lists in ([d.labels for d in valid], classifier.predict(d.text for d in valid))
    )
    rows = {unguarded(row["label"]): row for row in read_csv(shipped.run / "labels.csv")}
    expected = precision_recall_fscore_support(truth, said, zero_division=0)
    keys = ("precision", "recall", "f1", "support", "threshold")
    for key, values in zip(keys, (*expected, classifier.thresholds), strict=True):
        found = [float(rows[name][key]) for name in classifier.labels]
        assert found == pytest.approx(values, abs=1e-5)


def test_lost_labels_head_the_likely_errors_and_no_cell_is_a_formula(shipped):
    rows, by_id = read_csv(shipped.run / "label_errors.csv"), {r["id"]: r for r in shipped.rows}
    assert len(rows) >= 3
    for row in rows[:3]:
        assert (row["problem"], row["given_labels"]) == ("missing", "")
        assert unguarded(row["text"]) == by_id[row["id"]]["text"]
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
    assert page.locator("figure").count() == 5
    assert "1,500" in page.inner_text("#data + div")
    assert requests == [alone.as_uri()]


@pytest.mark.parametrize("count", [6, 736])
def test_labels_sort_filter_and_show_their_curves(count, page, tmp_path):
    rng = np.random.default_rng(0)
    truth = rng.random((1500, count)) < 0.9 / np.arange(1, count + 1)
    labels = [f"label {n}" for n in range(count)]
    with Scores(count) as scores:
        scores.append(0.6 * rng.random(truth.shape) + 0.4 * truth)
        board = Scoreboard(Outcome.of(scores, sparse.csr_array(truth * 1), np.full(count, 0.58)))
    part = board.part(Document(str(n), "word " * n) for n in range(len(truth)))
    write_report(tmp_path, Report("title", labels, {"file": part}))
    page.goto((tmp_path / "report.html").as_uri())
    page.click("button:text-is('Support')")
    assert [int(cell.replace(",", "")) for cell in column(page, 2)] == sorted(truth.sum(0))
    page.click("button:text-is('Label')")
    assert column(page, 1) == labels
    page.fill("#filter", "LABEL 5")
    assert column(page, 1) == [name for name in labels if name.startswith("label 5")]
    row = page.locator("#per-label tbody tr:visible").first
    row.click()
    assert page.inner_text("#curve b").endswith("label 5")
    curve = row.locator("polyline").get_attribute("points")
    assert page.get_attribute("#curve polyline", "points") == curve
    assert curve.split()[-1].startswith("100,")
    page.set_viewport_size({"width": 400, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 400
