"""Any way of saving a table gives the same documents, and no bytes give a crash."""

import bz2
import csv
import gzip
import io
import json
import lzma
import zipfile
from contextlib import suppress
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.corpus.reading import LABELS, PAIRS, TEXTS, pairs, read, saved
from textclf.corpus import limits
from textclf.corpus.labels import BadLabels, Notation
from textclf.errors import ConfigError, DataError

FRAME = pd.DataFrame({"text": TEXTS, "labels": map(list, LABELS)})
FLAT = FRAME.assign(labels=list(map("|".join, LABELS)))
CSV = FLAT.to_csv(index=False)
in_one_folder = {"suppress_health_check": [HealthCheck.function_scoped_fixture]}


@pytest.mark.parametrize(
    "content",
    [
        *(CSV.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252")),
        *(CSV.replace("\n", end) for end in ("\r\n", "\r", "\n\n", "\n,\n", ",\n")),
        *(FLAT.to_csv(sep=mark, quoting=quoting) for mark in ";\t|" for quoting in (0, 1)),
        gzip.compress(CSV.encode(), mtime=0),
        *(pack(CSV.encode()) for pack in (lzma.compress, bz2.compress)),
        pa.compress(CSV.encode(), "zstd", asbytes=True),
        FLAT.to_csv(index=False, doublequote=False, escapechar="\\", quoting=1),
        CSV.replace("text,labels", " TEXT , Labels ").rstrip(),
        f"Tickets for May,\n\n{CSV}",
        f"sep=,\n# Source: the help desk\n{CSV}Total,7\n",
        CSV.replace('""', '"'),
    ],
    ids=lambda content: ascii(content[:16]),
)
def test_ways_to_save_a_csv(content):
    assert pairs(saved(content)) == PAIRS


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1251", "Посылка не пришла вовремя, и никто не отвечает на мои письма уже неделю"),
        ("cp1250", "Przesyłka nie dotarła, proszę o zwrot pieniędzy i wyjaśnienie błędu"),
        ("gb18030", "包裹在中转站停了三天，物流信息一直没有更新，客服也没有回复我的问题"),
        ("cp932", "荷物がまだ届いていません。配送状況を確認してください。よろしくお願いします"),
    ],
)
def test_legacy_encodings_even_after_a_long_ascii_start(encoding, text, capsys):
    rows = ["text\tlabels", *["Plain words here. " * 20 + "\ta|b"] * 9000, *[f"{text}\ta"] * 9]
    assert pairs(saved("\n".join(rows).encode(encoding)))[-1] == (text, ("a",))
    assert f"{encoding} (a guess, which reads: {text[:3]}" in capsys.readouterr().err


@pytest.mark.parametrize(
    "content",
    [
        *(FRAME.to_json(orient=way) for way in ("records", "split", "columns", "index", "table")),
        FRAME.to_json(orient="records", lines=True).replace("\n", ",\r\n"),
        json.dumps({"count": 6, "items": FRAME.to_dict("records")}, indent=2),
        json.dumps(FRAME.to_dict("list")),
        "\n".join(json.dumps(row, indent=1) for row in FRAME.to_dict("records")),
        "".join(" ".join([*(f"__label__{x}" for x in s), t]) + "\n" for t, s in PAIRS),
    ],
    ids=lambda content: content[:24],
)
@pytest.mark.parametrize("block", [1 << 20, 64])
def test_json_and_fasttext(content, block, monkeypatch):
    monkeypatch.setattr("textclf.corpus.unpacking._BLOCK", block)
    assert pairs(saved(content, "data.txt")) == PAIRS


def test_parquet_with_class_names_and_a_zipped_csv():
    names = ["ship", "help", "login", "bill"]
    features = {"labels": {"feature": {"names": names}}}
    ids = [[names.index(name) for name in labels] for labels in LABELS]
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    pq.write_table(pa.table({"text": TEXTS, "labels": ids}, metadata=metadata), "a.parquet")
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("a.csv", CSV)
    assert pairs("a.parquet") == pairs("a.zip") == PAIRS


def test_a_workbook_with_notes_first_and_an_offset_table():
    book = openpyxl.Workbook()
    book.active.append(["Labelled in May by the help desk."])
    sheet = book.create_sheet("May")
    for row in [[], [None, "Text", "Labels"], *([None, *r] for r in FLAT.values.tolist())]:
        sheet.append(row)
    book.save("a.xlsx")
    assert pairs("a.xlsx") == PAIRS
    book.copy_worksheet(sheet)
    book.save("a.xlsx")
    with pytest.raises(DataError, match=r"data\.sheet"):
        pairs("a.xlsx")
    assert pairs("a.xlsx", sheet="May") == PAIRS


def test_stray_quotes_never_swallow_rows():
    rows = ["labels\ttext", 'a\t"It broke', "b\tPlain words", 'a|b\tA screen of 15"']
    with pytest.raises(DataError, match=r"a\.tsv:2: .*data\.quoting"):
        pairs(saved("\n".join(rows), "a.tsv"))
    apart = [('"It broke', ("a",)), ("Plain words", ("b",)), ('A screen of 15"', ("a", "b"))]
    assert pairs("a.tsv", quoting="none") == apart
    joined = "It broke\nb\tPlain words\na|b\tA screen of 15"
    assert pairs("a.tsv", quoting="standard") == [(joined, ("a",))]
    path = saved("\n".join([*rows, 'b\t"Help" he said']), "a.tsv")
    assert pairs(path) == [*apart, ('"Help" he said', ("b",))]


@pytest.mark.parametrize(
    ("row", "delimiter", "text"),
    [
        ('"Two\nlines, here" , "a|b" ', ",", "Two\nlines, here"),
        ('"""Yes"" , she said",a|b', ",", '"Yes" , she said'),
        (r'"Open \"C:\temp\", or \\\\host",a|b', ",", r'Open "C:\temp", or \\host'),
        (r'"\"Yes\" , she said" , "a|b"', ",", '"Yes" , she said'),
        ('"It says "no", then stops"\ta|b', "\t", 'It says "no", then stops'),
        ('"One\n""two""::three"::a|b', "::", 'One\n"two"::three'),
        ('"It broke again" a|b', " ", "It broke again"),
    ],
)
def test_unusual_quoting(row, delimiter, text):
    path = saved(f"text{delimiter}labels\n{row}\nLate{delimiter}b\n")
    assert pairs(path, delimiter=delimiter) == [(text, ("a", "b")), ("Late", ("b",))]


def test_an_unclosed_quote_costs_only_its_own_row():
    path = saved(CSV.replace("\n", '\n"It broke, and,bill\n', 1))
    assert pairs(path, rejects="bad.jsonl") == PAIRS
    [entry] = map(json.loads, Path("bad.jsonl").read_text().splitlines())
    assert (entry["line"], entry["row"]) == (2, '"It broke, and,bill')


@pytest.mark.parametrize("block", [1 << 20, 7])
@pytest.mark.parametrize("whole", ["[A, B]", "AB", '{"n": NaN, "items": [A, B], "m": 2}'])
def test_json_that_is_not_strict(whole, block, monkeypatch):
    monkeypatch.setattr("textclf.corpus.unpacking._BLOCK", block)
    first = (
        '{"id": 123456789012345678901234, "text": "a\tb, ] \\" NaN", "tags": {"x": 1, "y": NaN}}'
    )
    second = '{"id": 2.0, "text": "\\u0000 \\ud83d\\ude00", "tags": {"y": 1}, "z": -Infinity}'
    documents, _ = read(saved(whole.replace("B", second).replace("A", first), "a.json"))
    assert [document[:3] for document in documents] == [
        ("123456789012345678901234", 'a\tb, ] " NaN', ("x",)),
        ("2", "\0 😀", ("y",)),
    ]


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (b'{"text": "Bad \xff byte", "tags": []}', "bytes that are not text"),
        (b"7", "not a JSON object"),
        pytest.param(b'{"id": ' + b"9" * 5000 + b"}", "number is too large", id="5000 digits"),
        (b'{"text": "a", "tags": []} {"text": "b", "tags": []}', "not JSON"),
        (b'{"text": "It broke", "tags": ["a",]}', "not JSON"),
        (b'{"text": oops}', "not JSON.*oops"),
        (b'{"text": "It broke", "tags": [1 2]}', "not JSON"),
        (b'{"text": "It \\x broke"}', "not JSON"),
    ],
)
def test_a_fault_in_a_json_array_names_its_line(record, message):
    start = '[\n{"text": "Die Tür\nschließt nicht", "tags": ["a"]},\n'.encode()
    with pytest.raises(DataError, match=rf"a\.json:4: .*{message}"):
        read(saved(start + record + b"\n]", "a.json"), encoding="utf-8")


def test_bad_rows_stop_or_are_set_aside_and_the_counts_add_up():
    path = saved(f"{CSV}\n,bill\nToo,many,cells\n".encode() + b"Bad \xff byte,bill\n")
    with pytest.raises(DataError, match=r"a\.csv:10: this row has 3 cells.*data\.rejects"):
        read(path, encoding="utf-8")
    documents, reader = read(path, encoding="utf-8", rejects="bad.jsonl")
    assert [(document.text, document.labels) for document in documents] == PAIRS
    assert reader.counts == {
        "documents": 6,
        "header": 1,
        "blank": 1,
        "without text": 1,
        "rejected": 2,
    }
    rejects = [json.loads(line) for line in Path("bad.jsonl").read_text().splitlines()]
    assert [entry["line"] for entry in rejects] == [10, 11]
    with pytest.raises(ConfigError, match="is not a file of rejects"):
        read(path, encoding="utf-8", rejects="a.csv")


def test_a_very_long_cell_is_read_whole():
    text = 'Line "one".\n' * 100_000 + "End."
    assert pairs(saved(CSV + '"' + text.replace('"', '""') + '",bill\n'))[-1] == (text, ("bill",))


@pytest.mark.parametrize(
    ("name", "make", "message"),
    [
        ("a.csv", lambda: CSV + "x" * (limits.MOST_CHARACTERS + 1), "32,000,000 characters"),
        ("a.json", lambda: '[{"text": "' + "x" * 3 * limits.MOST_CHARACTERS, "32,000,000"),
        ("a.jsonl", lambda: ('{"a":' * 70 + "1" + "}" * 70 + "\n") * 2, "64 levels"),
        ("a.json", lambda: "[" * 100_000, "64 levels"),
        (
            "a.csv",
            lambda: (
                "text,labels\n"
                + "".join(
                    f"a b,{'|'.join(f'{n}{c}' for c in 'abcdefghijklmnopqrstuvwxy')}|x\n"
                    for n in range(40_001)
                )
            ),
            "1,000,000",
        ),
        ("a.csv.gz", lambda: gzip.compress(CSV.encode())[:-20], "cut short"),
        ("a.json", lambda: FRAME.to_json(orient="records")[:-1], "cut short"),
    ],
)
def test_limits_and_damage(name, make, message):
    with pytest.raises(DataError, match=message):
        read(saved(make(), name))


def test_a_compression_bomb_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "FREE_BYTES", 1 << 20)
    with pytest.raises(DataError, match="500 times"):
        read(saved(lzma.compress((CSV + "Some words,a|b\n" * 300_000).encode())))


characters = st.sampled_from("\"',;|\t\n\\[]{} ab") | st.characters(exclude_categories=["Cs", "Cc"])
texts = st.text(characters, min_size=1).map(str.strip).filter(bool)
names = st.text("abc'\",|[]\\é文 ", min_size=1, max_size=6).map(str.strip).filter(bool)
documents = st.lists(st.tuples(texts, st.lists(names, max_size=3, unique=True).map(tuple)))


@settings(max_examples=150, **in_one_folder)
@given(documents, st.sampled_from([",", ";", "\t", "jsonl", "json", "parquet"]), st.booleans())
def test_round_trip(drawn, way, flag):
    expected = PAIRS + drawn
    rows = [{"text": text, "labels": list(labels)} for text, labels in expected]
    if way == "parquet":
        pq.write_table(pa.Table.from_pylist(rows), path := "a.parquet")
    elif way == "json":
        path = saved(json.dumps(rows, ensure_ascii=flag), "a.json")
    elif way == "jsonl":
        path = saved("\n".join(json.dumps(row, ensure_ascii=flag) for row in rows), "a.jsonl")
    else:
        writer = csv.DictWriter(text := io.StringIO(), rows[0], delimiter=way, quoting=int(flag))
        writer.writeheader()
        writer.writerows(rows)
        path = saved(text.getvalue())
    assert pairs(path) == expected


@settings(max_examples=600, **in_one_folder)
@given(
    st.sampled_from(
        [
            ("a.csv", CSV),
            ("a.tsv", FLAT.to_csv(sep="\t", header=False)),
            ("a.csv", FRAME.to_csv()),
            *(("a.json", FRAME.to_json(orient=way)) for way in ("records", "split", "columns")),
            ("a.jsonl", FRAME.to_json(orient="records", lines=True)),
        ]
    ),
    st.lists(
        st.tuples(
            st.integers(0, 500), st.integers(0, 40), st.binary(max_size=3) | texts.map(str.encode)
        ),
        max_size=4,
    ),
    st.booleans(),
)
def test_fuzzed_files_give_documents_or_a_clear_error(sample, edits, labelled):
    content = bytearray(sample[1].encode())
    for at, cut, added in edits:
        content[at : at + cut] = added
    try:
        found, reader = read(saved(content, sample[0]), labelled, rejects="bad.jsonl")
    except DataError as error:
        assert str(error).startswith(sample[0])
    else:
        assert len(found) == reader.counts["documents"]
        assert len(Path("bad.jsonl").read_text().splitlines()) == reader.counts["rejected"]
        assert not labelled or all(document.text for document in found)


@settings(max_examples=500)
@given(st.text("[](){}<>'\",\\ a1.np|u"), st.booleans())
def test_fuzzed_label_cells_give_names_or_a_bad_row(cell, brackets):
    with suppress(BadLabels):
        assert all(name == name.strip() != "" for name in Notation(("|",), brackets).read(cell))
