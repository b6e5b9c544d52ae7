"""Files that could be misread in silence are read right, or stop with a remedy that works."""

import json
import re
import shlex
import zipfile
from collections import Counter
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.corpus.reading import labelled_in, pairs, read, saved
from tests.corpus.test_layouts import table, with_cells
from tests.helpers import shard, shared, write_jsonl
from textclf.cli.composing import compose
from textclf.config import DataConfig
from textclf.corpus import file_group, files, limits
from textclf.corpus.reader import Reader
from textclf.errors import DataError

NAMES = ["bill", "help", "ship"]
VECTORS = [[n >> place & 1 for place in range(3)] for n in [*range(8), 3, 5, 6, 1] * 3]
TRUTH = [tuple(name for name, on in zip(NAMES, row, strict=True) if on) for row in VECTORS]
POSITIONS = [tuple(str(NAMES.index(name)) for name in labels) for labels in TRUTH]
TEXTS = [f"Ticket {n} says that word{n} went wrong today." for n in range(len(TRUTH))]


def labels_of(path, **keys):
    return [labels for _, labels in pairs(path, **keys)]


def with_first_remedy(path, **keys):
    """Read a file that is refused, with the first key that the message offers typed in a shell."""
    with pytest.raises(DataError) as refusal:
        read(path, **keys)
    offer = re.search(r"data\.\w+=('[^']*'|\[.*?\]|[^\s,]*[^\s,.])", str(refusal.value))[0]
    typed = compose(shlex.split(offer)).data.model_dump(exclude_unset=True)
    return labels_of(path, **keys | typed)


def columns(rows, header=NAMES):
    return table(
        [["text", *header], *([text, *row] for text, row in zip(TEXTS, rows, strict=True))]
    )


def folder_documents(path, **keys):
    return labelled_in(Reader(files.find_files(str(path)), DataConfig(**keys)))


@pytest.mark.parametrize("number", range(19))
def test_every_further_layout_gives_its_counts(number):
    expectations = json.loads(shared("layouts/more/expected.json").read_bytes())
    name, expected = list(expectations.items())[number]
    path = shared(f"layouts/more/{name}")
    keys = {key.removeprefix("data."): value for key, value in expected.get("keys", {}).items()}
    if keys:
        with pytest.raises(DataError, match=r"data\.label_threshold"):
            folder_documents(path)
    try:
        found = [document.labels for document in folder_documents(path, **keys)]
    except DataError:
        assert expected.get("may_refuse")
        found = with_first_remedy(path)
    assert len(found) == expected["documents"]
    assert Counter(name for labels in found for name in labels) == expected["labels"]


@pytest.mark.parametrize(
    ("on", "off"),
    [
        (1, -1),
        (5, 2),
        (90, 7),
        ("0.75", "0.2"),
        ("0,6", "0"),
        ("80%", "10%"),
        (3, 0),
        (40, ""),
        (1.0, 0.25),
    ],
)
def test_grades_need_a_threshold(on, off):
    path = columns([[on if flag else off for flag in row] for row in VECTORS])
    assert with_first_remedy(path) == TRUTH
    assert with_first_remedy(path, label_column=NAMES) == TRUTH


@pytest.mark.parametrize("place", range(3))
def test_one_graded_column_is_not_left_out(place):
    rows = [[2 * flag if n == place else flag for n, flag in enumerate(row)] for row in VECTORS]
    assert with_first_remedy(columns(rows)) == TRUTH


def test_a_rating_beside_flags_is_no_label_and_words_among_them_stop_the_job():
    rows = [[*row, n % 5] for n, row in enumerate(VECTORS)]
    assert labels_of(columns(rows, [*NAMES, "rating"])) == TRUTH
    assert labels_of(columns(rows, [*NAMES, "rating"]), label_threshold=1) == TRUTH
    rows = [[row[0], ["high", "none"][n % 2], *row[1:]] for n, row in enumerate(VECTORS)]
    assert with_first_remedy(columns(rows, ["bill", "so, urgent", "help", "ship"])) == TRUTH


def test_a_lone_column_of_shares_is_one_label():
    path = columns([[0.9 if row[0] else 0.1] for row in VECTORS], ["target"])
    assert with_first_remedy(path) == [("target",) * row[0] for row in VECTORS]


def test_flags_and_a_category_are_never_mixed():
    rows = [[["mail", "phone"][n % 2], *row] for n, row in enumerate(VECTORS)]
    path = columns(rows, ["category", "bill", "help", "ship"])
    assert with_first_remedy(path) == TRUTH
    assert with_first_remedy(path, label_column=["category", *NAMES]) == TRUTH


def graded(mark, on, off, joint):
    return lambda row: joint.join(
        f"{name}{mark}{on if flag else off}" for name, flag in zip(NAMES, row, strict=True)
    )


@pytest.mark.parametrize(
    ("write", "expected"),
    [
        (lambda row: "".join(map(str, row)), POSITIONS),
        (graded("-", 1, 0, ";"), TRUTH),
        (graded(":", 1, 0, "|"), TRUTH),
        (graded(":", "true", "false", ";"), TRUTH),
        (graded("_", 1, 0, ";"), TRUTH),
        (lambda row: "'" + "".join(map(str, row)), POSITIONS),
        (lambda row: "-".join(map(str, row)), POSITIONS),
        (lambda row: f"tensor({row})", POSITIONS),
    ],
)
def test_plain_structures_are_read(write, expected):
    assert labels_of(with_cells(map(write, VECTORS))) == expected


@pytest.mark.parametrize(
    ("write", "expected"),
    [
        (lambda row: int("".join(map(str, row))), POSITIONS),  # as a spreadsheet saves 011
        (graded(":", 0.8, 0.1, "|"), TRUTH),
        (lambda row: str([0.9 if flag else 0.1 for flag in row]), POSITIONS),
        (lambda row: " ".join(str(3 * flag) for flag in row), POSITIONS),
        (
            lambda row: json.dumps({n: 0.1 + 0.8 * f for n, f in zip(NAMES, row, strict=True)}),
            TRUTH,
        ),
    ],
)
def test_doubtful_structures_stop_the_job(write, expected):
    assert with_first_remedy(with_cells(map(write, VECTORS))) == expected


def test_names_that_only_look_like_structure_can_be_kept():
    assert labels_of(with_cells(["tier-1", "tier-2", "covid-19"] * 3))[2] == ("covid-19",)
    assert labels_of(with_cells(["100", "101", "110"] * 3))[1] == ("101",)
    assert labels_of(with_cells(["001", "101", "110"] * 3), label_threshold=0)[1] == ("101",)
    assert labels_of(with_cells(["hate", "speech", "hate_speech"] * 3))[2] == ("hate_speech",)


def test_one_stray_cell_is_a_bad_row_and_hides_no_structure():
    for write in (graded("-", 1, 0, ";"), lambda row: "".join(map(str, row))):
        with pytest.raises(DataError, match="csv:38: 'NA'"):
            read(with_cells([*map(write, VECTORS), "NA"]))


def test_pieces_of_an_unknown_structure_stop_the_job():
    cells = [
        str([(name, 0.1 + flag / 2) for name, flag in zip(NAMES, row, strict=True)])
        for row in VECTORS
    ]
    with pytest.raises(DataError, match="pieces of something"):
        read(with_cells(cells))


def test_names_with_their_grades_beside_them():
    def corpus(labels):
        rows = ({"text": text, **labels(row)} for text, row in zip(TEXTS, VECTORS, strict=True))
        return write_jsonl(Path("a.jsonl"), rows)

    path = corpus(lambda row: {"labels": NAMES, "scores": [0.1 + 0.8 * flag for flag in row]})
    assert with_first_remedy(path) == TRUTH
    path = corpus(
        lambda row: {"labels": [{"name": NAMES[n], "value": bool(row[n])} for n in range(3)]}
    )
    assert labels_of(path) == TRUTH
    long = [(n, TEXTS[n], NAMES[k], row[k]) for n, row in enumerate(VECTORS) for k in range(3)]
    assert labels_of(table([("id", "text", "label", "value"), *long])) == TRUTH


def test_a_scale_in_words_is_joined_to_its_columns_name():
    path = columns([["high" if flag else "none" for flag in row] for row in VECTORS])
    expected = [
        {f"{n}=high" for n, flag in zip(NAMES, row, strict=True) if flag} for row in VECTORS
    ]
    assert [set(labels) for _, labels in pairs(path, label_column=NAMES)] == expected


def test_labels_that_run_into_nameless_columns():
    rows = [[*labels, "", "", ""][:3] for labels in TRUTH]
    assert labels_of(columns(rows, ["labels", "", "Unnamed: 3"])) == TRUTH


def test_labelled_rows_that_all_lie_beyond_the_sample():
    blank = [[f"Case {n} is open.", "", "", ""] for n in range(2100)]
    rows = [[text, *row] for text, row in zip(TEXTS, VECTORS, strict=True)]
    assert labels_of(table([["text", *NAMES], *blank, *rows]), blank_labels="unlabelled") == TRUTH


@pytest.mark.parametrize(
    ("mark", "names"),
    [
        ("_", NAMES),
        ("#", ["c#", "java", "f#"]),
        ("+", ["c++", "go", "r"]),
        (";", ["R&amp;D", "a", "b"]),
    ],
)
def test_separators_that_names_hold_too(mark, names):
    truth = [tuple(name for name, on in zip(names, row, strict=True) if on) for row in VECTORS]
    assert labels_of(with_cells(map(mark.join, truth))) == truth


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("", lambda text, labels: f"{','.join(labels)} {text}"),
        ("label\ttext\n", lambda text, labels: f"{' '.join(labels)}\t{text}"),
        ("labels text\n", lambda text, labels: f"{' '.join(labels)} {text}"),
        ("text,labels\n", lambda text, labels: f"{text},{' '.join(labels)}"),
        ("", lambda text, labels: f'{" ".join(labels)},"{text}"'),
    ],
)
def test_fasttext_prefixes_anywhere(header, line):
    wanted = [pair for pair in zip(TEXTS, TRUTH, strict=True) if pair[1]]
    lines = [line(text, [f"__label__{name}" for name in labels]) for text, labels in wanted]
    assert pairs(saved(header + "\n".join(lines))) == wanted


@pytest.mark.parametrize("header", [[], [["text", "labels"]]])
def test_rows_with_a_cell_for_each_label(header):
    rows = [[text, *labels] for text, labels in zip(TEXTS, TRUTH, strict=True)]
    assert pairs(table([*header, *rows[1:]])) == list(zip(TEXTS, TRUTH, strict=True))[1:]


def test_unquoted_commas_in_texts_are_not_taken_for_labels():
    lines = [f"Ticket {n}{', sadly' * (n % 2)},{NAMES[n % 3]}" for n in range(30)]
    with pytest.raises(DataError, match="3 cells instead of 2"):
        read(saved("\n".join(["text,label", *lines])))


@pytest.mark.parametrize(
    "record",
    [
        lambda text, labels: {"text": text, "genres": {f"Q{NAMES.index(n)}": n for n in labels}},
        lambda text, labels: {"doc_token": text.split(), "doc_label": labels},
        lambda text, labels: {
            "text": text,
            "target_ind": labels,
            "target_rel": [1.0] * len(labels),
        },
    ],
)
def test_records_of_other_shapes(record):
    path = write_jsonl(Path("a.jsonl"), map(record, TEXTS, TRUTH))
    assert pairs(path) == list(zip(TEXTS, TRUTH, strict=True))


def test_a_title_is_joined_with_its_extract():
    rows = [(f"On case {n}", "In short here", "a|b") for n in range(9)]
    rows = [(title, f"{extract} {n}", tags) for n, (title, extract, tags) in enumerate(rows)]
    assert (
        pairs(table([("title", "extract", "genres"), *rows]))[0][0]
        == "On case 0\n\nIn short here 0"
    )


def test_remarks_and_confidences_beside_flags_are_no_labels():
    rows = [[row[0], 1.0, *row[1:], "checked"] for row in VECTORS]
    documents, found = read(columns(rows, ["bill", "bill:confidence", "help", "ship", "Remarks"]))
    assert [document.labels for document in documents] == TRUTH
    [note] = found.notes
    assert "left out" in note and "'Remarks'" in note


def test_a_flag_that_is_written_unlike_the_others_is_pointed_out():
    rows = [[*row, ["yes", "no"][n % 2]] for n, row in enumerate(VECTORS)]
    assert "unlike the others: 'seen'" in read(columns(rows, [*NAMES, "seen"]))[1].notes[0]


def test_rows_beyond_the_sample_are_not_dropped():
    early = [{"text": f"Case {n} here.", "a": n % 2, "b": 1 - n % 2} for n in range(2100)]
    path = write_jsonl(
        Path("a.jsonl"), [*early, {"text": "Late one.", "a": 1, "c": 1, "seen": True}]
    )
    assert labels_of(path)[-1] == ("a", "c")
    rows = [[row["text"], row["a"], "", row["b"]] for row in early]
    assert labels_of(table([["text", "a", "c", "b"], *rows, ["Late one.", 0, 1, 0]]))[-1] == ("c",)
    early = [{"text": row["text"], "labels": ["a", "b"]} for row in early]
    with pytest.raises(DataError, match="2101: this row has 'tags' where"):
        read(write_jsonl(Path("a.jsonl"), [*early, {"text": "Late one.", "tags": ["c"]}]))
    shards = shard(with_cells(["a|b", "a"] * 1050 + ["a;b"]))
    assert shards.manifest.labels == {"a": 2101, "b": 1051}


@pytest.mark.parametrize("form", ["{}\n{}\n", "[{},\n{}]"])
def test_half_an_emoji_becomes_a_replacement_character(form):
    records = (json.dumps({"text": t, "tags": ["a"]}) for t in ("Cut \ud83d", "Whole 😀 \\ud83d"))
    found = pairs(saved(form.format(*records), "a.json"))
    assert [text for text, _ in found] == ["Cut \ufffd", "Whole 😀 \\ud83d"]


def test_prodigys_view_is_no_id():
    rows = [{"text": t, "_input_hash": 1, "_view_id": "choice", "accept": ["a"]} for t in TEXTS]
    assert read(write_jsonl(Path("a.jsonl"), rows))[0][1].id == "a.jsonl:2"


@pytest.mark.parametrize("name", ["b.csv", "b.txt"])
def test_a_header_that_training_saw_is_no_document(name):
    layout = read(table([("Kundenstimme", "tags"), *((t, "a|b") for t in TEXTS)]))[1].layout
    path = saved("Kundenstimme\nKaputt\nZu teuer\n", name)
    found = labelled_in(Reader([path], DataConfig(), labelled=False, related=layout))
    assert [document.text for document in found] == ["Kaputt", "Zu teuer"]


def test_a_first_line_that_could_be_a_header_is_pointed_out():
    path = saved("\n".join(["verbatim", *TEXTS]), "a.txt")
    assert "data.header=1" in read(path, labelled=False)[1].notes[0]
    assert [d.text for d in read(path, labelled=False, header=1)[0]] == TEXTS


def test_rows_without_text_and_all_other_columns_are_named(capsys):
    others = [f"extra{letter}" for letter in "abcdefghij"]
    rows = [[text * (n != 3), "a|b", *[""] * 10] for n, text in enumerate(TEXTS)]
    assert "left out: a.csv:5." in read(table([["text", "tags", *others], *rows]))[1].notes[0]
    assert ", ".join(others) in capsys.readouterr().err


@pytest.mark.parametrize(
    "times",
    [
        pa.array([1_700_000_000_123_456_789] * 2, pa.timestamp("ns")),
        pa.array([253_402_300_799_000] * 2, pa.timestamp("ms", "Asia/Tokyo")),
        pa.array([[3_000_000]] * 2, pa.list_(pa.date32())),
    ],
)
def test_times_that_python_cannot_hold_do_not_block_parquet(times):
    pq.write_table(pa.table({"text": TEXTS[:2], "tags": [["a"], ["b"]], "at": times}), "a.parquet")
    assert labels_of("a.parquet") == [("a",), ("b",)]


def test_formats_that_are_not_read_are_named():
    with zipfile.ZipFile("strict.xlsx", "w") as book:
        book.writestr(
            "xl/workbook.xml", '<w xmlns="http://purl.oclc.org/ooxml/spreadsheetml/main"/>'
        )
    arff = saved("% made up\n\n@RELATION tickets\n@attribute text string\n", "a.arff")
    azure = saved(json.dumps({"projectFileVersion": "2022-05-01", "assets": {}}), "a.json")
    for path, name in (("strict.xlsx", "Strict"), (arff, "ARFF"), (azure, "Azure")):
        with pytest.raises(DataError, match=f"{name}.*CSV"):
            read(path)


def write_folders(root):
    for number, (text, labels) in enumerate(zip(TEXTS, TRUTH, strict=True)):
        for name in labels:
            (root / name).mkdir(parents=True, exist_ok=True)
            (root / name / f"{number}.txt").write_text(f"{text}\nWith a second line, too.")


def test_a_folder_for_each_label():
    write_folders(Path("corpus/train"))
    saved("Not a document.", "corpus/train/CHANGES.txt")
    Path("corpus/train/bill/up").symlink_to("..")
    found = {d.text.split("\n")[0]: d.labels for d in folder_documents("corpus/train")}
    assert found == {text: labels for text, labels in zip(TEXTS, TRUTH, strict=True) if labels}
    write_folders(Path("corpus/test"))
    with pytest.raises(DataError, match=r"data\.path=corpus/train,"):
        folder_documents("corpus")


def test_texts_beside_files_of_their_labels():
    Path("corpus").mkdir()
    for number, (text, labels) in enumerate(zip(TEXTS, TRUTH, strict=True)):
        saved(text, f"corpus/{number:02}.txt")
        saved("".join(f"<urn:{name}>\t{name}\n" for name in labels), f"corpus/{number:02}.tsv")
    assert [(d.text, d.labels) for d in folder_documents("corpus")] == list(
        zip(TEXTS, TRUTH, strict=True)
    )


def test_parts_in_several_folders_are_still_tables():
    for name in ("a/1", "a/2", "b/1", "b/2"):
        Path("corpus", name).parent.mkdir(parents=True, exist_ok=True)
        saved("__label__x One text\n__label__y Another\n", f"corpus/{name}.txt")
    assert [d.labels for d in folder_documents("corpus")] == [("x",), ("y",)] * 4


def test_limits_hold_for_a_folder_as_a_whole(monkeypatch):
    Path("corpus").mkdir()
    for number in range(8):
        with zipfile.ZipFile(f"corpus/{number}.zip", "w", zipfile.ZIP_LZMA) as archive:
            archive.writestr("a.jsonl", json.dumps({"text": "a b " * 100_000, "tags": ["a"]}))
    for module in (limits, file_group):
        monkeypatch.setattr(module, "FREE_BYTES", 1_000_000)
    assert len(folder_documents("corpus/0.zip")) == 1
    with pytest.raises(DataError, match="expands over the limit"):
        folder_documents("corpus")
    monkeypatch.setattr(files, "MOST_FILES", 7)
    with pytest.raises(DataError, match="more files than the limit of 7"):
        folder_documents("corpus")
