import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from textclf.config import TokenizerConfig
from textclf.text.tokenizer import RESERVED, Tokenizer, choose_vocabulary, count_tokens
from textclf.text.words import split_words, word_spans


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
    assert split_words([text]).to_pylist() == [tokens]


@given(st.text(st.characters(max_codepoint=127)))
def test_the_ascii_shortcut_agrees_with_the_general_path(text):
    plain, general = split_words([f"{text} e", f"{text} é"]).to_pylist()
    assert plain[:-1] == general[:-1]


@pytest.mark.parametrize(("keep", "kept"), [("head", [2, 3]), ("tail", [4, 5])])
def test_long_texts_are_cut_at_the_chosen_end(keep, kept):
    tokenizer = Tokenizer(2, keep, [*RESERVED, *"abcd"])
    encoded = tokenizer.encode(["b", "a b c d", "", "zebra a"])
    assert [ids.tolist() for ids in encoded] == [[3], kept, [1], [1, 2]]


def test_vocabulary_is_ranked_by_count_then_spelling_over_chosen_texts():
    tokens = Tokenizer(9, "head").split(["c c c b b a a once", "hidden " * 8, ""])
    chunks = [count_tokens([(tokens, np.array([True, False, True]))])]
    assert choose_vocabulary(chunks, TokenizerConfig()) == [*RESERVED, "c", "a", "b"]
    assert choose_vocabulary(chunks, TokenizerConfig(vocabulary_size=3)) == [*RESERVED, "c"]


def test_counts_add_up_across_chunks():
    tokenizer = Tokenizer(9, "head")
    chunks = [(tokenizer.split([text]), np.array([True])) for text in ("a a b", "b c", "b")]
    counts = [count_tokens(chunks[:2]), count_tokens(chunks[2:])]
    assert choose_vocabulary(counts, TokenizerConfig()) == [*RESERVED, "b", "a"]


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
    assert split_words([text])[0].as_py() == tokens.split()
    spans = sorted((span, word) for word, own in word_spans(text).items() for span in own)
    assert [word for _, word in spans] == tokens.split()
