import json
import os
import subprocess

import pytest

import textclf
from tests.helpers import demo_rows, press, serving, train_with, write_jsonl

LABEL = "<script>alert(1)</script>"


@pytest.fixture(scope="module")
def url(shipped):
    with serving(shipped.export, "serve.max_bytes=50000", env={"TEXTCLF_TOKEN": "secret"}) as found:
        yield found


@pytest.fixture
def text(shipped):
    return "😀 " + next(row["text"] for row in shipped.rows[1::3] if row["labels"] == [LABEL])


def submit(page, text, token="secret"):
    page.fill("#token", token)
    page.fill("#text", text)
    page.press("#text", "Control+Enter")


def test_scores_come_first_and_words_follow_all_as_text(url, shipped, text, page):
    held = []
    page.route(
        "**/predict",
        lambda route: (
            held.append(route) if '"explain"' in route.request.post_data else route.continue_()
        ),
    )
    page.goto(url)
    submit(page, text)
    page.wait_for_selector("#progress:has-text('Looking for')")
    classifier = textclf.load(shipped.export)
    threshold = classifier.thresholds[classifier.labels.index(LABEL)]
    expected = [LABEL, "yes", f"{classifier.predict_proba([text]).max():.3f}", f"{threshold:.3f}"]
    assert page.locator("tr.chosen td").all_inner_texts()[:4] == expected
    assert page.locator("mark").count() == 0
    while not held:
        page.wait_for_timeout(10)
    held[0].continue_()
    page.wait_for_selector("mark")
    assert page.text_content("#marked") == text
    marked = {word.lower() for word in page.locator("mark").all_inner_texts()}
    assert marked == {word["word"] for word in classifier.explain(text)[LABEL]}
    assert page.locator("img").count() == 0
    page.set_viewport_size({"width": 360, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_text_too_long_to_explain_gets_its_labels(url, text, page):
    page.goto(url)
    submit(page, (text + " ") * 30)
    page.wait_for_selector("#progress:has-text('too long to explain')")
    assert page.inner_text("tr.chosen td") == LABEL


def test_a_top_label_that_is_not_chosen_does_not_look_chosen(shipped, text, page):
    with serving(shipped.export, "threshold.value=1") as url:
        page.goto(url)
        page.fill("#text", "We use Foo and Bar at the Baz office.")
        page.click("form button")
        page.wait_for_selector("#why li:has-text('(not chosen)')")
    assert page.inner_text("#status") == "No label scores high enough."
    assert page.locator("tr.chosen").count() == 0
    page.click("form button")
    page.wait_for_selector("#status:has-text('cannot be reached')")


def test_errors_are_in_plain_words(url, page):
    page.goto(url)
    for text, token, message in [
        ("a", "wrong", "The token is missing or wrong. Type it"),
        (" ", "secret", "Type or paste a text"),
        ("a", "wröng€", "The token is missing or wrong. Type it"),
        ("a " * 30_000, "secret", "longer than the server accepts"),
    ]:
        submit(page, text, token)
        page.wait_for_selector(f"#status:has-text('{message}')")
        assert page.is_hidden("#answer")


TEAMS = ["House Ways and Means", "Senate Finance"]
TOKEN = {"TEXTCLF_TOKEN": "secret"}


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    """A guarded server whose model has many labels, and reads a category and a date."""
    home, rows = tmp_path_factory.mktemp("desk"), demo_rows(1200)
    for number, row in enumerate(rows):
        row |= {"team": TEAMS[number % 2], "day": f"2021-01-{number % 28 + 1:02}"}
        row["labels"] += [f"room {number % 60}", *["tax"] * (number % 2)]
    keys = {"model.members": ["baseline"], "data.feature_columns": ["team", "day"]}
    keys |= {"data.path": str(write_jsonl(home / "a.jsonl", rows)), "run": str(home / "run")}
    run, _ = train_with(keys)
    with serving(run, env=TOKEN) as found:
        yield found, textclf.load(run)


def ask_desk(page, url, text="I want a refund"):
    page.goto(url)
    page.fill("#text", text)
    press(page, "#token")
    page.keyboard.type("secret")
    press(page, "form button")  # Leaving the token's field brings the columns.
    page.wait_for_selector("#why li")


def test_any_label_is_found_and_the_near_misses_stand_beside_the_chosen(desk, page):
    url, model = desk
    ask_desk(page, url)
    row = {"text": "I want a refund", "team": "", "day": ""}
    [scores], [chosen] = model.predict_proba([row]), model.predict([row])
    nearest = [model.labels[n] for n in (-scores / model.thresholds).argsort()]
    misses = [name for name in nearest if name not in chosen][:5]
    assert page.locator("tbody bdi").all_inner_texts()[: len(chosen) + 5] == chosen + misses
    for name in (nearest[-1], "room 1"):
        page.fill("#finder", name.upper())
        cells = page.locator("tbody tr").first.locator("td").all_inner_texts()
        assert (cells[0], cells[2]) == (name, f"{scores[model.labels.index(name)]:.3f}")


def test_a_columns_field_helps_and_an_old_answer_looks_old(desk, page):
    ask_desk(page, desk[0])
    team, day = (page.locator(f"#columns label:has(bdi:text-is('{n}'))") for n in ("team", "day"))
    assert {own.get_attribute("value") for own in team.locator("option").all()} == {*TEAMS}
    assert "A date" in day.inner_text()
    assert page.locator(".stale").count() == 0

    team.locator("input").fill("Ways and Means")
    assert page.locator("#result.stale").count() == 1
    assert "what you typed before" in page.inner_text("#stale")
    page.keyboard.press("Control+Enter")
    page.wait_for_selector("[aria-invalid=true]")
    assert "It knows House Ways and Means" in team.inner_text()
    assert page.locator(".stale").count() == 0

    team.locator("input").fill(TEAMS[1])
    day.locator("input").fill("Q3 21")
    page.keyboard.press("Control+Enter")
    page.wait_for_selector("#status:has-text('cannot be read')")
    assert "Write it like 2024-01-31" in day.inner_text()
    day.locator("input").fill("Jan 25, 2021")
    page.keyboard.press("Control+Enter")
    page.wait_for_selector("tr.chosen:has-text('tax')")
    assert page.locator("[aria-invalid=true]").count() == 0


def test_the_apis_page_needs_no_internet_and_its_example_works(desk, page):
    url, requests = desk[0], []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(url)
    press(page, "a:text-is('the API')")
    page.wait_for_selector("#status:has-text('Type the token')")
    page.fill("#token", "secret")
    page.wait_for_selector("#example:visible")
    assert "POST /predict" in page.inner_text("body")
    assert all(own.startswith(url) for own in requests)
    page.set_viewport_size({"width": 360, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    env = os.environ | TOKEN | {"no_proxy": "*"}
    printed = subprocess.check_output(page.inner_text("#request"), shell=True, env=env)
    [real], [shown] = (
        json.loads(own)["predictions"] for own in (printed, page.inner_text("#response"))
    )
    assert real["labels"] == shown["labels"]
    assert "unused" not in real
