"""Bytes become the text that was saved."""

import pytest

from tests.corpus.reading import pairs, saved
from textclf.errors import DataError

ENGLISH = "The parcel is late and nobody answers.\ta|b\n"


def tsv(text, encoding, rows_around=20):
    around = ENGLISH * rows_around
    return f"text\tlabels\n{around}{text}\ta\n{around}".encode(encoding)


@pytest.mark.parametrize("rows_around", [1, 1000])
@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16-le"])
@pytest.mark.parametrize(
    "text", ["The café was shut", "It’s late again", "I paid €15 for it", "Ask Mr Müller"]
)
def test_one_letter_beyond_ascii(text, encoding, rows_around):
    assert pairs(saved(tsv(text, encoding, rows_around)))[rows_around] == (text, ("a",))


@pytest.mark.parametrize("text", ["Un café", "<meta charset=koi8-r> café", "\x1b[1m +AGE- é"])
def test_a_stray_byte_in_utf8_is_a_bad_row_and_spoils_no_other(text):
    path = saved(b"text\tlabels\nBad \xe9 byte\ta\n" + f"{text}\ta|b\n".encode())
    with pytest.raises(DataError, match=r"a\.csv.*bytes that are not.*data\.encoding"):
        pairs(path)
    with pytest.raises(DataError, match=r"a\.csv:2: .*bytes that are not text"):
        pairs(path, encoding="utf-8")
    assert pairs(path, encoding="utf-8", rejects="bad.jsonl") == [(text, ("a", "b"))]


def test_utf8_that_starts_as_a_binary_format_does():
    assert pairs(saved("ID3,text,tags\n1,Un café,a|b\n")) == [("Un café", ("a", "b"))]


def test_a_stray_null_does_not_settle_the_encoding(monkeypatch):
    monkeypatch.setattr("textclf.corpus.unpacking._BLOCK", 256)
    content = tsv("Die Tür schließt nicht", "cp1252").replace(b"late", b"la\0te", 1)
    assert pairs(saved(content))[20][0] == "Die Tür schließt nicht"


def test_a_typed_encoding_overrules_the_guess(capsys):
    path = saved(tsv("The café was shut", "cp1252"))
    assert pairs(path, encoding="cp1251")[20][0] == "The cafй was shut"
    assert "a guess" not in capsys.readouterr().err


def test_binary_data_is_refused():
    with pytest.raises(DataError, match="this is not text"):
        pairs(saved(bytes(range(256)) * 20))
