import pytest

import textclf
from tests.helpers import serving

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
