"""One notion of the same document, and of the same label."""

from pathlib import Path

import numpy as np
import pytest

from tests.helpers import demo_rows, documents_of, part_of, shard, write_jsonl
from textclf.config import make_config
from textclf.corpus.labels import label_key
from textclf.datasets.joining import Join
from textclf.datasets.preparing import prepare
from textclf.datasets.split import PARTS
from textclf.errors import DataError
from textclf.evaluation.suggestion_files import Suggestion, write_suggestions
from textclf.text.identity import document_key
from textclf.training.folds import fold_numbers

ROWS = list({row["text"]: row for row in demo_rows(330, words=20)}.values())[:300]
PREAMBLE = " ".join(f"boilerplate{number}" for number in range(40))


def file(name, rows):
    return str(write_jsonl(Path(name), rows))


def joined(*paths, **keys):
    return prepare(make_config({"data.path": list(paths), **keys}))


def texts(shards, *parts):
    return {"".join(document.text.lower().split()) for document in documents_of(shards, *parts)}


def retyped(rows):
    return [row | {"text": f" {row['text'].upper().replace(' ', '  ')}\n"} for row in rows]


def with_cells(cells):
    lines = (f"Text number {n} is here.,{cell}\n" for n, cell in enumerate(cells))
    Path("a.csv").write_text("text,labels\n" + "".join(lines))
    return "a.csv"


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ("It broke.", "it  BROKE .\n", True),
        ("İZMİR ılık", "izmir\u00a0ILIK", True),
        ("Ｆｕｌｌ width", "full\u200bwidth", True),
        (PREAMBLE + " a", PREAMBLE + " b", False),
        ("I like C#", "I like C", False),
    ],
)
def test_texts_are_the_same_but_for_case_and_spacing(one, other, is_same):
    assert (document_key(one) == document_key(other)) == is_same


def test_retyped_copies_share_a_part_and_a_fold():
    shards = shard(file("a.jsonl", ROWS + retyped(ROWS)), split__test=0.2)
    assert sum(len(texts(shards, part)) for part in PARTS) == len(ROWS)
    documents = part_of(shards, "train", "valid")
    folds = zip(documents.keys, fold_numbers(documents, 4), strict=True)
    assert len(set(folds)) == len(texts(shards, "train", "valid"))


@pytest.mark.parametrize("prefix", ["", "ticket-"])
def test_two_files_that_count_from_one_and_share_a_preamble_lose_nothing(prefix):
    months = [
        file(
            f"{m}.jsonl",
            [
                {"id": f"{prefix}{n}", "text": f"{PREAMBLE} {m} case {n}", "labels": ["ab"[n % 2]]}
                for n in range(1, 301)
            ],
        )
        for m in ("jan", "feb")
    ]
    assert joined(*months).manifest.documents == 600
    earlier, new = map(shard, months)
    assert Join(earlier, new).shards(new.manifest.settings, 1).manifest.documents == 600


def test_a_retyped_text_without_an_id_corrects_the_earlier_one():
    corrections = [{"text": row["text"], "labels": ["new"]} for row in retyped(ROWS[:10])]
    manifest = joined(file("a.jsonl", ROWS), file("b.jsonl", corrections)).manifest
    assert (manifest.documents, manifest.labels["new"]) == (300, 10)


def test_a_text_that_a_ready_made_part_has_is_dropped_from_the_parts_before_it():
    keys = {"data__test_path": file("c.jsonl", retyped(ROWS[230:]))}
    shards = shard(
        file("a.jsonl", ROWS[:240]), data__valid_path=file("b.jsonl", ROWS[200:250]), **keys
    )
    assert [shards.split(part).documents for part in PARTS] == [200, 30, 70]
    assert texts(shards, "train") == {"".join(row["text"].lower().split()) for row in ROWS[:200]}
    assert "10 training documents are in the test part too" in " ".join(shards.manifest.notes)
    twice = shard("a.jsonl", data__valid_path="c.jsonl", **keys)
    assert [twice.split(part).documents for part in PARTS] == [184, 46, 70]


@pytest.mark.parametrize(
    "names",
    [("c", "c#", "c++"), ("A", "A+", "A-"), ("1-2", "12", "1.2"), ("-1", "1"), (".net", "net")],
)
def test_signs_keep_labels_apart(names):
    assert len(set(map(label_key, names))) == len(names)


def test_spellings_are_merged_into_the_commonest_unless_the_map_keeps_them():
    cells = ["Billing|Late fee"] * 9 + [
        "billing",
        "Billing.",
        "Ｂｉｌｌｉｎｇ|late_fee",
        "us",
        "US",
        "US",
    ] * 2
    shards = shard(with_cells(cells))
    assert shards.manifest.labels == {"Billing": 15, "Late fee": 11, "US": 6}
    assert {name for d in documents_of(shards, *PARTS) for name in d.labels} == set(shards.labels)
    assert "'billing' as 'Billing'" in " ".join(shards.manifest.notes)
    Path("map.csv").write_text("us,us\nUS,US\nbilling,money\n")
    mapped = shard("a.csv", labels__map="map.csv").manifest.labels
    assert mapped == {"money": 15, "Late fee": 11, "US": 4, "us": 2}


def test_parents_are_spelt_alike_too():
    shards = shard(with_cells(["Bill/a", "Bill/a", "bill/b"] * 5), labels__hierarchy="/")
    assert shards.manifest.labels == {"Bill": 15, "Bill/a": 10, "bill/b": 5}


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["a|b", "a", "b"] * 6 + ["NA", "None"], {"a", "b"}),
        (["a|b", "a", "b"] * 6 + ["NA", "NA|a"], {"a", "b", "NA"}),
        (["EU", "NA", "SA"] * 6, {"EU", "NA", "SA"}),
    ],
)
def test_a_missing_value_is_a_label_only_where_it_behaves_as_one(cells, expected):
    assert set(shard(with_cells(cells)).labels) == expected


def test_missing_values_are_blanks():
    path = with_cells(["a|b", "a", "b"] * 8 + ["NA", "NA", ""] * 2)
    with pytest.raises(DataError, match="6 of 30 documents have blank"):
        shard(path)
    summary = shard(path, data__blank_labels="unlabelled").manifest.summary
    assert (summary.documents, summary.unlabelled) == (24, 6)


def test_suggestions_count_once_checked_or_changed_and_are_never_held_out():
    rows = [Suggestion(row["id"], row["text"], ["login"], "unsure of login") for row in ROWS[100:]]
    with Path("next.csv").open("wb") as sheet:
        write_suggestions(sheet, Path("next.csv"), rows)
    lines = Path("next.csv").read_text().splitlines()
    lines[1:51] = [
        line.replace(",login,,", ",login,x,").replace('"login",""', '"login","x"')
        for line in lines[1:51]
    ]
    lines[51:81] = [line.replace('"login",""', '"mine",""') for line in lines[51:81]]
    Path("next.csv").write_text("\n".join(lines))
    shards = joined(file("a.jsonl", ROWS[:100]), "next.csv")
    summary, suggested = shards.manifest.summary, {row["id"] for row in ROWS[100:180]}
    assert (summary.documents, summary.unlabelled, shards.manifest.labels["mine"]) == (180, 120, 30)
    assert suggested < set(part_of(shards, "train").ids()) and shards.split("valid").documents == 20
    held_out = part_of(shards, "train", "valid").without_suggested()
    assert np.bincount(fold_numbers(held_out, 5)).tolist() == [0, *[20] * 5]


def test_suggestions_of_an_earlier_release_count_as_they_stand():
    rows = [row | {"why_suggested": "unsure of login 0.40"} for row in ROWS[100:]]
    summary = joined(file("a.jsonl", ROWS[:100]), file("b.jsonl", rows)).manifest.summary
    assert (summary.documents, summary.suggested) == (300, 0)


def test_an_empty_text_column_is_named_as_the_cause():
    with pytest.raises(DataError, match="the text's column is empty"):
        shard(file("a.jsonl", [row | {"text": ""} for row in ROWS]))
