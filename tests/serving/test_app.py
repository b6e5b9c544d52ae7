import json
from concurrent.futures import ThreadPoolExecutor

import pytest

import textclf
from tests.helpers import call, command, serving, write_jsonl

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
    assert set(call(url + "openapi.json")[1]["paths"]) == {"/predict", "/labels", "/health"}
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


def test_the_page_shows_labels_scores_and_words_as_text(url, shipped, page):
    label = "<script>alert(1)</script>"
    text = "😀 " + next(r["text"] for r in shipped.rows[1::3] if r["labels"] == [label])
    page.goto(url)
    page.fill("#text", text)
    page.click("form button")
    page.wait_for_selector("#status:has-text('token is missing')")
    page.fill("#token", "secret")
    page.press("#text", "Control+Enter")
    page.wait_for_selector("mark")
    classifier = textclf.load(shipped.export)
    assert page.inner_text("tr.chosen button") == label
    assert f"{classifier.predict_proba([text]).max():.3f}" in page.inner_text("tr.chosen")
    assert page.text_content("#marked") == text
    marked = {word.lower() for word in page.locator("mark").all_inner_texts()}
    assert marked == {word["word"] for word in classifier.explain(text)[label]}
    assert page.locator("img").count() == 0
