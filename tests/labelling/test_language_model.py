"""A language model as the labeller, against a stand-in server, and training on its labels."""

import json
import random
import re
import socket
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import textclf
from benchmarks.chat_server import Reply, chat_server
from tests.helpers import command, demo_rows, documents_of, read_csv, train_with, write_jsonl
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
from tests.processes import started, wait_until
from textclf.config import make_config
from textclf.jobs.export import export
from textclf.members.linear.imitator import fit_trust


def keys(url, count):
    return [*KEYS, f"llm.url={url}", "llm.model=tiny", f"suggest.count={count}"]


def by_model():
    return [row for row in read_csv("labelled.csv") if row["labelled_by"] == "tiny"]


def test_it_says_what_it_sends_and_sends_only_that_and_only_there():
    write_corpus(40)
    with (
        chat_server(lambda own: TRUTH[own.text]) as (url, sent),
        chat_server(list) as (other, leaked),
    ):
        env = {"TEXTCLF_LLM_KEY": "ours", "OPENAI_API_KEY": "theirs", "OPENAI_ORG_ID": "theirs"}
        env |= {"OPENAI_BASE_URL": other, "HTTP_PROXY": other, "ALL_PROXY": other, "NO_PROXY": ""}
        done = command("label", *keys(url, 100), env=env)
        assert "above 100" in command("label", *keys(url, 100)).stdout
    [(requests, tokens)] = re.findall(
        rf"Sending (\d+) requests.* ([\d,]+) tokens.*{url}", done.stderr
    )
    characters = sum(len(turn["content"]) for own in sent for turn in own.body["messages"])
    assert int(requests) == len(sent) == 110 and not leaked
    assert int(tokens.replace(",", "")) == pytest.approx(characters / 4, 0.1)
    assert "On 10 documents" in done.stdout and "micro F1 of 1.000" in done.stdout
    for own in sent:
        system, *examples, _ = (turn["content"] for turn in own.body["messages"])
        schema = own.body["response_format"]["json_schema"]["schema"]
        assert own.headers["authorization"] == "Bearer ours" and "theirs" not in str(own.headers)
        assert "billing: about billing" in system and own.text not in examples and examples
        assert schema["properties"]["labels"]["items"]["enum"] == LABELS
    assert [row["labels"].split("|") for row in by_model()] == [
        TRUTH[r["text"]] for r in by_model()
    ]
    assert len(by_model()) == 100 and "ours" not in Path("labelled.csv").read_text().split(",")


def test_bad_answers_never_become_labels_and_a_busy_server_is_waited_for():
    write_corpus()
    bad = [
        '{"labels": ["made up"]}',
        "billing",
        '{"labels": "billing"}',
        '{"labels": [[1]]}',
        "[]",
        "",
    ]
    tries, fates = Counter(), {}

    def answer(request):
        tries[request.text] += 1
        fate = fates.setdefault(request.text, len(fates) % 9)
        if "max_tokens" in request.body:
            tries[request.text] -= 1
            return Reply("Use max_completion_tokens instead.", 400)
        if fate < len(bad):
            return Reply(bad[fate])
        first = [Reply("busy", 429, {"Retry-After": "0.05"}), Reply("busy", 503), Reply("Well,")]
        return first[fate - len(bad)] if tries[request.text] == 1 else TRUTH[request.text]

    with chat_server(answer) as (url, _):
        said = command("label", *keys(url, 18)).stdout
    assert "has labelled 6 documents" in said and "12 were skipped" in said
    assert set(tries.values()) == {2}
    for row in by_model():
        assert row["labels"] == "|".join(TRUTH[row["text"]]) * (fates[row["text"]] >= len(bad))


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (Reply("wrong key sesame", 401), "Set TEXTCLF_LLM_KEY"),
        (Reply('{"labels": []}', prompt_tokens=20), "so it cut the rest"),
        (Reply("moved", 307, {"Location": "/elsewhere"}), "answered 307"),
    ],
)
def test_a_server_that_cannot_serve_stops_the_job(reply, message):
    write_corpus()
    with chat_server(lambda _: reply) as (url, sent):
        said = command("label", *keys(url, 100), env={"TEXTCLF_LLM_KEY": "sesame"}, ok=False).stderr
    assert message in said and "sesame" not in said and len(sent) <= 8
    assert not Path("labelled.csv").exists()


def test_an_address_without_a_server_stops_the_job():
    write_corpus()
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/v1"
        assert f"{url} does not answer" in command("label", *keys(url, 5), ok=False).stderr


def test_after_a_kill_only_the_open_requests_are_sent_again():
    write_corpus()
    with chat_server(lambda own: TRUTH[own.text]) as (url, sent):
        with started("-m", "textclf.label", *keys(url, 300)) as process:
            wait_until(lambda: len(sent) > 60, process)
        before = {row["text"] for row in by_model()}
        count = len(sent)
        command("label", *keys(url, 300))
    assert len(before) >= count - 8 and before.isdisjoint(own.text for own in sent[count:])
    assert sorted(row["text"] for row in by_model()) == sorted(TRUTH)
    command("train", "data.path=labelled.csv", *KEYS[1:], "run=run")  # a first model
    new = demo_rows(200, words=14, seed=5)
    predicted = textclf.load("run").predict([row["text"] for row in new])
    assert (
        np.mean([bool({*own} & {*row["labels"]}) for own, row in zip(predicted, new, strict=True)])
        > 0.8
    )


def test_of_many_labels_a_shortlist_is_sent():
    write_corpus(60)
    others = [[f"topic {n}", f"things of kind {n}"] for n in range(300)]
    write_csv("labels.csv", [["label", "description"], *([name, name] for name in LABELS), *others])
    with chat_server(lambda _: []) as (url, sent):
        command("label", *keys(url, 20))
    for own in sent:
        shortlist = own.body["response_format"]["json_schema"]["schema"]["properties"]["labels"]
        assert {*TRUTH[own.text]} <= {*shortlist["items"]["enum"]}
        assert len(shortlist["items"]["enum"]) < 80


def test_the_page_offers_the_doubtful_ones_and_a_checked_row_becomes_a_persons():
    write_corpus(100)
    wrong = {row["text"] for row in ROWS[100:110]}
    others = {text: [name for name in LABELS if name not in TRUTH[text]][:2] for text in wrong}
    with chat_server(lambda own: others.get(own.text, TRUTH[own.text])) as (url, _):
        command("label", *keys(url, 200))
    with labelling() as server:
        server.ask("next", {"task": "check"})
        wait_for_model(server)
        checked = []
        while len(checked) < 10:
            document = server.ask("next", {"task": "check"})["document"]
            checked += [document["text"]] * (document["labels"] is None)
            decide(server, document, TRUTH[document["text"]], task="check")
    assert len(wrong & {*checked}) >= 7 and len(by_model()) == 190


def trained_with(answer, name):
    """Train on 40 documents from people, and 500 that a function has labelled."""
    rows = demo_rows(540, words=14)
    texts = {row["text"] for row in rows}
    first = {"checked": True, "why_suggested": "drawn at random; proposed: []"}
    people = [row | first | {"labelled_by": "", "model_labels": "billing"} for row in rows[:40]]
    model = [
        row | first | {"labelled_by": "m", "labels": answer(row)} for row in rows[40:] if answer
    ]
    write_jsonl(Path(f"{name}.jsonl"), people + model)
    new = [row for row in demo_rows(500, words=14, seed=3) if row["text"] not in texts]
    write_jsonl(Path("test.jsonl"), new)
    given = {
        "data.path": f"{name}.jsonl",
        "data.test_path": "test.jsonl",
        "shard.dir": f"{name}-shards",
    }
    return train_with(given | {"model.members": ["baseline"], "split.folds": 5, "run": name})[1]


def test_a_models_rows_train_as_far_as_they_deserve_and_are_never_held_out():
    rng = random.Random(0)
    alone = trained_with(None, "alone")
    good = trained_with(lambda row: row["labels"], "good")
    bad = trained_with(lambda row: rng.sample(LABELS, 2), "bad")
    assert good["test"]["micro_f1"] > alone["test"]["micro_f1"] + 0.05
    assert bad["test"]["micro_f1"] > alone["test"]["micro_f1"] - 0.01
    assert (
        good["valid"]["documents"] == len(documents_of(Path("good-shards"), "train", "valid")) == 40
    )
    people = [row["labels"] for row in demo_rows(540, words=14)[:40]]
    agreed = 2 * sum("billing" in own for own in people) / (40 + sum(map(len, people)))
    assert good["model_labels"]["agreement"] == pytest.approx(agreed)
    assert good["model_labels"]["low"] > 0 and alone["model_labels"] is None
    assert "The language model&#39;s" in Path("good/report.html").read_text()
    for _ in range(2):  # The second replaces the first.
        export(make_config({"run": "good", "output": "export"}))
    assert (
        "imitator"
        in json.loads(Path("export/model.json").read_text())["heads"]["classifier"]["weights"]
    )


def test_trust_is_a_regression_for_each_label():
    rng = np.random.default_rng(0)
    logits = rng.normal(-1, 2, (20_000, 3))
    truth = rng.random(logits.shape) < expit(logits * [1, 0.4, 0] + [0, -1, -2])
    for label, ours in enumerate(fit_trust(logits, truth).T):
        theirs = LogisticRegression(C=1e6).fit(logits[:, [label]], truth[:, label])
        np.testing.assert_allclose(
            ours, [max(theirs.coef_.item(), 0), *theirs.intercept_], atol=0.02
        )
