import itertools
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.helpers import tokens_in
from textclf.config import make_config
from textclf.datasets.settings import ShardSettings
from textclf.datasets.vocabulary import choose_vocabulary, count_tokens, sum_counts
from textclf.text.folding import fold
from textclf.text.ngrams import count_ngrams
from textclf.text.tokenizer import RESERVED, Tokenizer
from textclf.text.word_rules import letters_of, tokens_of, word_spans
from textclf.text.words import Words, split_words


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("  Hello, WORLD_2!\n", ["hello", "world", "2", "!"]),
        ("Straße ﬁn ＡＢ", ["strasse", "fin", "ab"]),
        ("cafe\u0301 Café", ["café", "café"]),
        ("Привет, мир", ["привет", "мир"]),
        ("नमस्ते दुनिया", ["नमस्ते", "दुनिया"]),
        ("我爱GPU。", ["我", "爱", "gpu"]),
        ("これはペン", list("これはペン")),
        ("ไทย", list("ไทย")),
        ("안녕 세상", ["안녕", "세상"]),
        ("good👍👍 co\u00adop", ["good", "👍", "👍", "coop"]),
        ("zero\u200bwidth ❤\ufe0f", ["zero", "width", "❤"]),
        ("...", [""]),
    ],
)
def test_words_in_any_script(text, tokens):
    assert tokens_in(split_words([text])) == [tokens]


@given(st.text(st.characters(max_codepoint=127)))
def test_the_ascii_shortcut_agrees_with_the_general_path(text):
    plain, general = tokens_in(split_words([f"{text} e", f"{text} é"]))
    assert plain[:-1] == general[:-1]


@pytest.mark.parametrize(("keep", "kept"), [("head", [2, 3]), ("tail", [4, 5])])
def test_long_texts_are_cut_at_the_chosen_end(keep, kept):
    tokenizer = Tokenizer(2, keep, [*RESERVED, *"abcd"])
    encoded = tokenizer.encode(["b", "a b c d", "", "zebra a"])
    assert [ids.tolist() for ids in encoded] == [[3], kept, [1], [1, 2]]


def vocabulary(counts, **keys):
    keys = {f"tokenizer.{name}": value for name, value in keys.items()}
    return choose_vocabulary(counts, ShardSettings.of(make_config(keys)))[len(RESERVED) :]


def test_vocabulary_is_ranked_by_count_then_spelling():
    texts = ["c c b a once once 1234567", "c b a 1234567"]
    counts = count_tokens([Tokenizer(9, "head").split(texts)])
    assert vocabulary(counts, min_count=2) == ["c", "a", "b"]
    assert vocabulary(counts, min_count=2, vocabulary_size=3) == ["c"]
    assert vocabulary(counts) == []


def test_counts_add_up_across_chunks():
    tokenizer = Tokenizer(9, "head")
    chunks = [tokenizer.split([text]) for text in ("a a b", "b c", "b a")]
    counts = [count_tokens(chunks[:2]), count_tokens(chunks[2:])]
    assert vocabulary(sum_counts(counts), min_count=2) == ["a", "b"]


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("C, C++ and C#; c++11 or F#.", "c c++ and c# c++ 11 or f#"),
        ("Ａ＋ or A- or BBB-, not pre- or x-ray", "a+ or a- or bbb- not pre or x ray"),
        ("$40, €40, 40 %, −40, 30-40 and $x$", "$ 40 € 40 40 % - 40 30 40 and x"),
        ("fine:) bad :-(( <3 ;P but f(a;(b)) a+b", "fine :) bad :( <3 ;p but f a b a b"),
        ("İZMİR ILIK ılık", "izmir ilik ilik"),
        ("كيف کیف ٤٠", "کیف کیف 40"),
    ],
)
def test_signs_stay_and_spellings_are_folded(text, tokens):
    assert tokens_in(split_words([text]))[0] == tokens.split()
    spans = sorted((span, word) for word, own in word_spans(text).items() for span in own)
    assert [word for _, word in spans] == tokens.split()


SIGNS = "abcdpz39٣_ \n-+#%$€:;=<()[',.!?/中ก😀\u00ad\u0301\u200b\ud800"
# Characters that fold to several, compose with their neighbours, or change places with them.
TANGLES = "aB i+\0İıßﬁ…½ẹ\u093c\u094d\u0301\u0307\u0bc6\u0bbe"
TANGLES += "ㅋㅠ가\u1100\u1161\u11a8カﾞ\u3099\u0e38\u0e48\u0627\u0653㍿ΐ"
some_texts = st.lists(st.text(st.sampled_from(SIGNS), max_size=12) | st.text(), max_size=30)


@settings(max_examples=300)
@given(some_texts, st.booleans(), st.sampled_from([1, 2]))
def test_compiled_code_cuts_words_as_the_pattern_does(texts, whole_runs, rules):
    check_words(texts, whole_runs, rules)


def check_words(texts, whole_runs=False, rules=2):
    found = split_words(texts, whole_runs, rules)
    expected = Words.of(tokens_of(text, whole_runs, rules) for text in texts)
    assert (tokens_in(found), list(found.distinct)) == (
        tokens_in(expected),
        list(expected.distinct),
    )
    assert found.hashes.tolist() == expected.hashes.tolist()
    assert [*map(bytes, found.letters.views())] == [letters_of(fold(own, rules)) for own in texts]


@pytest.mark.parametrize("rules", [1, 2])
def test_compiled_code_folds_as_unicodedata_does(rules):
    rng = random.Random(0)

    def character():
        return rng.choice(TANGLES) if rng.random() < 0.9 else chr(rng.randrange(0x3000))

    ends = ["", "abcdefgh", "x" * 37]
    texts = ["".join(character() for _ in range(n % 12)) + rng.choice(ends) for n in range(20_000)]
    check_words(texts, rules=rules)


def test_compiled_code_agrees_on_every_short_run_of_signs():
    texts = ["".join(run) for run in itertools.product("ad3 -+#%$:=<)'.", repeat=4)]
    texts += [f"{grade}-{end}" for grade in ("ab", "az", "bbb", "abcc", "za") for end in " /a"]
    check_words(texts)


@given(some_texts, st.booleans())
def test_compiled_code_counts_the_ngrams_that_numpy_does(texts, characters):
    found = count_ngrams([*texts, ""], characters)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("textclf.native.obstacle", lambda: "none")
        assert (found != count_ngrams([*texts, ""], characters)).nnz == 0
