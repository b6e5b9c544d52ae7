"""The labelling page, in a real browser and through its routes."""

import json
import resource
import shlex
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.helpers import call, command, read_csv
from tests.labelling.helpers import (
    KEYS,
    LABELS,
    ROWS,
    TRUTH,
    decide,
    labelling,
    wait_for_model,
    write_corpus,
    write_csv,
)
from textclf.labelling.decisions import DecisionFile


def saved(name="labelled.csv"):
    return {row.text: row for row in DecisionFile(Path(name)).read()}


def ticked(page):
    return {box.get_attribute("value") for box in page.locator("#options input:checked").all()}


def label_by_keyboard(page):
    """Give the document that is shown its true labels, and return its text."""
    text = page.inner_text("#text")
    offered = [box.get_attribute("value") for box in page.locator("#options input").all()]
    for name in ticked(page) ^ {*TRUTH[text]}:
        if name in offered[:3]:
            page.keyboard.press(str(offered.index(name) + 1))
        else:
            page.keyboard.type(name[:5])
            page.keyboard.press("Enter")
    assert ticked(page) == {*TRUTH[text]}
    page.keyboard.press("Enter")
    expect(page.locator("#text")).not_to_have_text(text)
    return text


def test_a_person_labels_the_server_is_killed_and_they_carry_on_and_train(page):
    write_corpus()
    corpus = Path("tickets.csv").read_bytes()
    with labelling() as server:
        wait_for_model(server)
        page.goto(server.url)
        expect(page.locator("#about")).to_contain_text("channel")
        expect(page.locator("#options")).to_contain_text("about billing")
        assert ticked(page)
        texts = [label_by_keyboard(page) for _ in range(25)]
        page.keyboard.press("ArrowLeft")
        expect(page.locator("#text")).to_have_text(texts.pop())
        server.process.kill()
        server.process.wait()
        page.keyboard.press("Enter")
        expect(page.locator("#message")).to_contain_text("not saved")
    assert {text: sorted(row.labels) for text, row in saved().items()} == {
        t: TRUTH[t] for t in texts
    }

    with labelling(port=urlsplit(server.url).port) as server:
        wait_for_model(server)  # or its first ticks could come between a look and a key
        texts += [label_by_keyboard(page) for _ in range(35)]
        shown = page.inner_text("#text")
        page.reload()
        expect(page.locator("#text")).to_have_text(shown)
        progress = wait_for_model(server)
        expect(page.locator("#score")).to_contain_text(f"{progress['scores'][-1]['micro_f1']:.2f}")
        words = shlex.split(page.inner_text("#command"))
    rows = read_csv("labelled.csv")
    assert [row["text"] for row in rows] == texts and Path("tickets.csv").read_bytes() == corpus
    assert {(row["labelled_by"], row["own_checked"]) for row in rows} == {("", "'=1+1")}
    drawn = [row for row in rows if row["why_suggested"].startswith("drawn at random")]
    assert 30 <= len(drawn) == progress["scores"][-1]["measured_on"]
    subprocess.run([*words, "run=run"], check=True, capture_output=True)
    metrics = json.loads(Path("run/metrics.json").read_text())
    assert metrics["valid"]["micro_f1"] > 0.5 and metrics["valid"]["documents"] < len(drawn)


def test_a_slip_is_no_new_label_and_a_list_is_labelled_at_once_on_a_phone(page):
    hostile = "<img src=x onerror=alert(1)> zebra"
    write_corpus(rows=[row | {"text": f"{hostile} {row['text']}"} for row in ROWS[:3]] + ROWS[3:])
    with labelling() as server:
        wait_for_model(server)
        page.set_viewport_size({"width": 360, "height": 700})
        page.goto(server.url)
        page.fill("#words", "ZEBRA img")
        page.press("#words", "Enter")
        expect(page.locator("#hits li")).to_have_count(3)
        page.click("#select")
        for keys in ("bililng", "Enter", "stripes", "Enter"):
            (page.keyboard.press if keys == "Enter" else page.keyboard.type)(keys)
        expect(page.locator("#message")).to_contain_text("No label has that name")
        page.keyboard.press("ArrowDown")
        page.keyboard.press("Enter")
        page.click("summary")
        page.click("#every input[value=refund]")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        page.click("#accept")
        expect(page.locator("#count")).to_contain_text("3 of 300")
        skipped = page.inner_text("#text")
        page.keyboard.press("ArrowRight")
        expect(page.locator("#text")).not_to_have_text(skipped)
        without = page.inner_text("#text")
        page.keyboard.press("0")
        expect(page.locator("#count")).to_contain_text("4 of 300")
        page.keyboard.press("*")
        expect(page.locator("#hits li")).to_have_count(50)
    rows = saved()
    listed = [row for text, row in rows.items() if text.startswith(hostile)]
    assert [(row.labels, row.reason) for row in listed] == 3 * [
        (["billing", "stripes", "refund"], "chosen by hand")
    ]
    assert not rows[skipped].is_checked and rows[without].is_checked and rows[without].labels == []


@pytest.mark.parametrize("output", ["a.csv", "a.xlsx", "a.jsonl"])
def test_two_tabs_a_full_disk_and_odd_names_lose_nothing(output):
    write_corpus(rows=[row | {"text": f'=Ü "{row["text"]}",\nmore'} for row in ROWS[:20]])
    with labelling(f"output={output}") as server:
        wait_for_model(server)
        one, two = (server.ask("next", {"tab": tab})["document"] for tab in "ab")
        assert one["name"] != two["name"]
        decide(server, one, ["a/b; c", "x|y"], tab="a")
        assert "Another tab" in decide(server, one, ["login"], 409, tab="b")["detail"]
        limit = resource.RLIMIT_FSIZE, (Path(output).stat().st_size + 9, resource.RLIM_INFINITY)
        before = resource.prlimit(server.process.pid, *limit)
        assert "Nothing was saved" in decide(server, two, ["a/b; c"], 507, tab="b")["detail"]
        assert [row.labels for row in saved(output).values()] == [["a/b; c", "x|y"]]
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, before)
        decide(server, two, ["a/b; c"], tab="b")
        assert (
            "Another textclf label" in command("label", *KEYS, f"output={output}", ok=False).stderr
        )
        assert server.ask("undo", {"tab": "a"})["document"]["ticked"] == ["a/b; c", "x|y"]
    assert {text: row.labels for text, row in saved(output).items()} == {two["text"]: ["a/b; c"]}


def test_it_starts_from_some_labels_finds_their_errors_and_follows_an_edit():
    wrong = ROWS[5] | {"labels": [next(name for name in LABELS if name not in ROWS[5]["labels"])]}
    write_corpus(200, [*ROWS[:5], wrong, *ROWS[6:]])
    with labelling() as server:
        assert wait_for_model(server)["scores"][-1]["measured_on"] == 200
        hard = server.ask("next", {})["document"]
        assert hard["reason"].startswith("unsure of") and hard["labels"] is None
        decide(server, hard, TRUTH[hard["text"]])
        server.ask("next", {"task": "check"})
        assert wait_for_model(server)["scores"][-1]["measured_on"] == 200
        rows = read_csv("labelled.csv")
        rows[0]["labels"] = "edited"
        write_csv("labelled.csv", [list(rows[0]), *(row.values() for row in rows)])
        doubted = []
        while document := server.ask("next", {"task": "check"})["document"]:
            doubted.append(document["text"])
            decide(server, document, TRUTH[document["text"]], task="check")
        assert wrong["text"] in doubted[:3]
    with labelling():
        rows = saved()
    assert len(rows) == 201 and rows[ROWS[0]["text"]].labels == ["edited"]
    assert rows[wrong["text"]].labels == ROWS[5]["labels"]


def test_other_hosts_other_origins_and_requests_without_the_token_are_refused():
    write_corpus()
    right = {"Authorization": "Bearer secret"}
    with labelling(env={"TEXTCLF_TOKEN": "secret"}) as server:
        for route, body in [("next", {}), ("search", {}), ("progress", None), ("labels", None)]:
            assert call(server.url + route, body)[0] == 401
            assert call(server.url + route, body, right)[0] == 200
            assert (
                call(server.url + route, body, right | {"Origin": "http://example.org"})[0] == 403
            )
            assert call(server.url + route, body, right | {"Host": "example.org"})[0] == 403
        assert ROWS[0]["text"] not in call(server.url, parse=bytes.decode)[1]


def test_the_users_own_files_are_never_the_output_and_a_private_corpus_stays_private():
    write_corpus()
    write_csv("other.csv", [["text", "labels"], ["my own work", "billing"]])
    assert "is the input" in command("label", *KEYS, "output=tickets.csv", ok=False).stderr
    assert "no file of suggestions" in command("label", *KEYS, "output=other.csv", ok=False).stderr
    Path("tickets.csv").chmod(0o600)
    with labelling() as server:
        decide(server, server.ask("next", {})["document"], ["billing"])
    assert not Path("labelled.csv").stat().st_mode & 0o077
