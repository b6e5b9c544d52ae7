import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import textclf
from benchmarks.trust import score_falls
from tests.helpers import tokens_in
from textclf.model.explain import explain, without
from textclf.scoring.scores import Scores
from textclf.text.texts import Texts
from textclf.text.word_rules import word_spans
from textclf.text.words import split_words


@given(st.text("aB é!?中文😀,\n\u00ad\u200bß", max_size=20))
def test_spans_are_the_tokenizers_words(text):
    spans = sorted((span, word) for word, own in word_spans(text).items() for span in own)
    assert [word for _, word in spans] == [w for w in tokens_in(split_words([text]))[0] if w]
    for (start, end), word in spans:
        assert tokens_in(split_words([text[start:end]])) == [[word]]


def test_deleting_a_span_never_joins_its_neighbours():
    assert without("a!b?c", [(3, 4), (1, 2)]) == "a b c"


def test_words_come_strongest_first_without_faint_or_opposing_ones():
    weights = {"weak": 1, "against": -2, "strong": 4, "faint": 0.1}

    def log_odds(texts):
        rows = [[0, sum(weights[word] for word in text.split())] for text in texts]
        return Scores.dense(np.array(rows))

    [words] = explain(Texts.of([" ".join(weights)]), [1], log_odds)
    assert [(word["word"], word["weight"]) for word in words] == [("strong", 4), ("weak", 1)]
    assert explain(Texts.of([""]), [1], log_odds) == [[]]


def test_deleting_the_words_hurts_far_more_than_deleting_random_ones(shipped):
    texts = [row["text"] for row in shipped.rows[:25]]
    whole, ours, random = score_falls(textclf.load(shipped.export), texts, 8)
    assert whole - ours > max(2 * (whole - random), 0.2)


def test_a_long_text_is_narrowed_down_to_each_labels_word():
    text = " ".join(f"w{n}" for n in range(15_000))
    trials = []

    def log_odds(texts):
        rows = [[3.0 * (" w77 " in t), 0.1 * (" w4321 " in t)] for t in texts]
        trials.extend(rows)
        return Scores.dense(np.array(rows))

    [first], [second] = explain(Texts.of([text]), [0, 1], log_odds)
    assert (first["word"], first["weight"], second["word"]) == ("w77", 3, "w4321")
    assert text[slice(*first["spans"][0])] == "w77"
    assert len(trials) < 500


def test_each_of_many_labels_keeps_its_strongest_words_in_a_long_text():
    rng, names = np.random.default_rng(0), [f"word{n}" for n in range(2200)]
    weights = rng.normal(0, 0.02, (len(names), 150))
    strongest = np.array([rng.choice(len(names), 3, replace=False) for _ in range(150)])
    weights[strongest, np.arange(150)[:, None]] = [3, 2, 1]

    def log_odds(texts):
        rows = [weights[[int(word[4:]) for word in text.split()]].sum(axis=0) for text in texts]
        return Scores.dense(np.array(rows))

    found = explain(Texts.of([" ".join(names)]), list(range(150)), log_odds)
    for words, expected in zip(found, strongest, strict=True):
        assert [word["word"] for word in words[:3]] == [names[n] for n in expected]


def test_strong_words_are_not_cancelled_by_the_rest_of_a_long_text():
    rng, names = np.random.default_rng(0), [f"word{n}" for n in range(3500)]
    weights = rng.normal(0, 0.15, len(names))
    strongest = rng.choice(len(names), 5, replace=False)
    weights[strongest] = [2.4, 2.2, 2.0, 1.8, 1.6]

    def log_odds(texts):
        return Scores.dense(
            np.array([[weights[[int(own[4:]) for own in text.split()]].sum()] for text in texts])
        )

    [words] = explain(Texts.of([(" " * 20).join(names)]), [0], log_odds)
    assert [word["word"] for word in words[:5]] == [names[n] for n in strongest]
