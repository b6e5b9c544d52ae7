import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

import textclf
from tests.helpers import call, command, foreign_texts, metrics, server, serving, write_jsonl

TOKEN = {"Authorization": "Bearer secret"}


@pytest.fixture(scope="module")
def url(shipped):
    keys = ["serve.max_texts=100", "serve.max_bytes=100000"]
    with serving(shipped.export, *keys, env={"TEXTCLF_TOKEN": "secret"}) as address:
        yield address


def test_32_clients_get_what_predict_gives(url, shipped, tmp_path):
    rows = [{"id": "empty", "text": ""}, *shipped.rows[:399]]
    source = write_jsonl(tmp_path / "in.jsonl", rows)
    lines = command("predict", f"run={shipped.run}", f"input={source}").stdout.splitlines()
    assert len(lines) == len(rows)

    def ask(first):
        own = rows[first : first + 1 + first % 3]
        body = {"texts": [row["text"] for row in own], "ids": [row["id"] for row in own]}
        status, answer = call(url + "predict", body, TOKEN)
        assert (status, len(answer["predictions"])) == (200, len(own))
        for found, expected in zip(
            answer["predictions"], map(json.loads, lines[first:]), strict=False
        ):
            assert (found["id"], set(found["labels"])) == (expected["id"], set(expected["labels"]))
            assert found["scores"] == pytest.approx(expected["scores"], abs=1e-4)

    with ThreadPoolExecutor(32) as pool:
        list(pool.map(ask, range(len(rows))))


def test_options_labels_health_and_openapi(url, shipped):
    assert url.startswith("http://127.0.0.1:")
    classifier = textclf.load(shipped.export)
    assert call(url + "labels", None, TOKEN)[1]["labels"] == classifier.labels
    for options, count in [({"top_k": 3}, 3), ({"threshold": 0}, len(classifier.labels))]:
        [found] = call(url + "predict", {"texts": ["hi"], **options}, TOKEN)[1]["predictions"]
        assert len(found["labels"]) == count
    assert call(url + "predict", {"texts": []}, TOKEN) == (200, {"predictions": []})
    assert set(call(url + "openapi.json")[1]["paths"]) == {
        "/predict",
        "/labels",
        "/health",
        "/metrics",
    }
    with serving(shipped.export, "threshold.value=0.9") as other:
        hashes = {call(address + "health")[1]["model_sha256"] for address in (url, other)}
    assert list(map(len, hashes)) == [64, 64]


def test_a_run_is_served_too_and_a_busy_port_is_named(shipped):
    text = shipped.rows[1]["text"]
    with serving(shipped.run) as address:
        [found] = call(address + "predict", {"texts": [text]})[1]["predictions"]
        port = address.strip("/").rpartition(":")[2]
        refusal = command("serve", f"run={shipped.export}", f"serve.port={port}", ok=False)
    assert [found["labels"]] == textclf.load(shipped.export).predict([text])
    assert "serve.port" in refusal.stderr


@pytest.mark.parametrize("headers", [{}, {"Authorization": "Bearer wröng"}])
def test_the_token_is_required(url, headers):
    assert call(url + "predict", {"texts": ["a"]}, headers)[0] == 401
    assert call(url + "labels", None, headers)[0] == 401
    assert call(url + "metrics", None, headers)[0] == 401


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        (b"{oops", 422, "Invalid JSON"),
        (b"\xff", 422, "Invalid JSON"),
        (b"[" * 5000, 422, "Invalid JSON"),
        (b'{"texts": ["\\ud800"]}', 422, "Invalid JSON"),
        ({"text": "a"}, 422, "text"),
        ({"texts": ["a", 5]}, 422, "texts.1"),
        ({"texts": ["a"], "top_k": 0}, 422, "top_k"),
        ({"texts": ["a"], "ids": []}, 422, "equally long"),
        ({"texts": ["a"] * 101}, 413, "serve.max_texts"),
        ({"texts": ["a"] * 3, "explain": True}, 413, "2 texts to explain"),
        ({"texts": ["a" * 20_000_000]}, 413, "serve.max_bytes"),
        ([b" " * 60_000] * 2, 413, "serve.max_bytes"),  # in chunks, with no stated length
    ],
    ids=range(12),
)
def test_a_bad_request_is_refused_clearly(url, body, status, message):
    found, answer = call(url + "predict", body, TOKEN)
    assert found == status
    assert message in answer["detail"]


def test_a_byte_order_mark_is_accepted_and_controls_come_back_escaped(url):
    body = json.dumps({"texts": ["a"], "ids": ["\x9b2J"]}, ensure_ascii=False)
    plain, marked = (call(url + "predict", body.encode(e), TOKEN) for e in ("utf-8", "utf-8-sig"))
    assert marked == plain
    assert plain[1]["predictions"][0]["id"] == "\x9b2J"
    assert b'"\\u009b2J"' in call(url + "predict", body.encode(), TOKEN, parse=bytes)[1]


def test_metrics_count_labels_and_notice_drift_and_the_log_holds_no_text(shipped):
    texts = [row["text"] for row in shipped.rows[:200]]
    with server(shipped.export, "threshold.review=0.2") as started:
        url = started.url
        predictions = call(url + "predict", {"texts": texts})[1]["predictions"]
        call(url + "predict?private", {"private": 1})
        call(url + "private")
        before = metrics(url)
        call(url + "predict", {"texts": foreign_texts(1000), "ids": ["private"] * 1000})
        after, log = metrics(url), started.log()
    chosen = Counter(label for found in predictions for label in found["labels"])
    assert {key[1]: n for key, n in before.items() if key[0] == "textclf_labels_total"} == chosen
    assert before["textclf_documents_total",] == 200
    assert before["textclf_review_documents_total",] == sum(p["review"] for p in predictions) > 0
    assert before["textclf_requests_total", "/predict", "422"] == 1
    assert before["textclf_request_seconds_count", "/predict"] == 2
    assert before["textclf_queue_texts",] == 0
    drifted = [
        {key[1] for key, value in found.items() if key[0] == "textclf_drift_detected" and value}
        for found in (before, after)
    ]
    assert drifted[0] == set()
    assert "unknown_words" in drifted[1]
    entries = [json.loads(line) for line in log.splitlines()]
    assert [(e["route"], e["status"], e["texts"]) for e in entries[:3]] == [
        ("/predict", 200, 200),
        ("/predict", 422, 0),
        ("other", 404, 0),
    ]
    assert "private" not in log
    assert "Galaxie" not in log
