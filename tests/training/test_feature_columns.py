"""A table's further columns, from the file to every command."""

import json
import random
from collections import Counter
from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

import textclf
from tests.helpers import call, command, read_csv, serving, train_with
from textclf.config import make_config
from textclf.corpus.feature_columns import Column
from textclf.errors import ConfigError, DataError, TextclfError
from textclf.jobs.evaluate import evaluate
from textclf.jobs.export import export
from textclf.jobs.predict import predict
from textclf.jobs.suggest import suggest

COLUMNS = ["team", "tags", "amount", "day"]
KEYS = {"model.members": ["baseline"], "data.feature_columns": COLUMNS}
ROW = {"text": "help", "team": "north", "tags": ["b", "vip"], "amount": 990, "day": "2021-01-05"}
LABELS = {"cold", "gold", "large", "asks"}


def table(count, seed=0):
    """Each label but one follows from one column, and the text says nothing of those."""
    rng, rows = random.Random(seed), []
    for number in range(count):
        team, tags = rng.choice(["north", "south", ""]), rng.sample(["a", "b", "c", "vip"], 2)
        amount, day = rng.randrange(1000), date(2021, 1, 1) + timedelta(rng.randrange(730))
        text = f"{rng.choice(['help', 'thanks'])} with order {seed} {number}"
        facts = {"cold": team == "north", "gold": "vip" in tags, "large": amount > 500}
        facts |= {"recent": day.year > 2021, "asks": "help" in text}
        labels = "|".join(name for name, holds in facts.items() if holds) or "[]"
        rows.append([text, team, "|".join(tags), amount, day.isoformat(), labels])
    return pd.DataFrame(rows, columns=["text", *COLUMNS, "labels"])


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    home = tmp_path_factory.mktemp("columns")
    table(900).to_csv(home / "a.csv", index=False)
    train_with(KEYS | {"data.path": str(home / "a.csv"), "run": str(home / "run")})
    return str(export(make_config({"run": str(home / "run")})).folder.parent)


@pytest.mark.parametrize(
    ("cells", "kind", "cell", "value"),
    [
        (["1,200", "3.5", "NA"], "number", "$12,345.50", 12345.5),
        (["1.200,5", "3,25"], "number", "1,250 €", 1.25),
        (["25/03/2021", "01/02/2021"], "date", "01/02/2021", date(2021, 2, 1).toordinal()),
        (["25.03.2021"], "date", "2021-02-01 00:00:00", date(2021, 2, 1).toordinal()),
        (["03/25/2021"], "date", "01/02/2021", date(2021, 1, 2).toordinal()),
        (["7", "north", "south"], "category", "7", None),
    ],
)
def test_cells_are_read_as_people_write_them(cells, kind, cell, value):
    column = Column.of("c", Counter(cells))
    assert (column.kind, column.value(cell)) == (kind, value)


@pytest.mark.parametrize("name", ["b.csv", "b.xlsx", "b.parquet", "b.jsonl"])
def test_every_kind_of_column_is_learnt_and_read_from_any_format(name, run):
    frame = table(200, seed=1)
    typed = frame.assign(day=pd.to_datetime(frame.day)).rename(columns={"team": "Team"})
    listed = typed.assign(tags=frame.tags.str.split("|"))
    writers = {
        "b.csv": lambda: frame.to_csv(name, index=False),
        "b.xlsx": lambda: typed.to_excel(name, index=False),
        "b.parquet": lambda: listed.to_parquet(name),
        "b.jsonl": lambda: listed.to_json(name, orient="records", lines=True, date_format="iso"),
    }
    writers[name]()
    report = evaluate(make_config({"run": f"{run}/export", "input": name}))
    assert min(row.f1 for row in report.label_rows) > 0.9


def test_a_missing_column_is_refused_by_name_everywhere(run):
    table(5).drop(columns="amount").to_csv("b.csv", index=False)
    with pytest.raises(DataError, match="no column 'amount'"):
        predict(make_config({"run": run, "input": "b.csv"}))
    with pytest.raises(DataError, match="without the column 'team'"):
        predict(make_config({"run": run, "text": "help"}))
    with pytest.raises(DataError, match="no column 'amount'"):
        textclf.load(run).predict(pd.read_csv("b.csv"))
    with pytest.raises(ConfigError, match=r"model\.baseline=true"):
        train_with({"data.feature_columns": "team"})
    table(5).rename(columns={"amount": "sum"}).to_csv("b.csv", index=False)
    renamed = {"data.feature_columns": ["team", "tags", "sum", "day"], "output": "out.csv"}
    assert predict(make_config({"run": run, "input": "b.csv"} | renamed)).documents == 5


@pytest.mark.parametrize("odd", [{"amount": "12 or 13"}, {"day": "03/04/2021"}, {"day": "Q3 21"}])
def test_a_cell_that_cannot_be_read_is_refused_everywhere(odd, run):
    [(column, cell)] = odd.items()
    table(5).assign(**odd).to_csv("b.csv", index=False)
    fault = f"'{cell}' in the column '{column}'"
    for job in (predict, evaluate, suggest):
        with pytest.raises(TextclfError, match=fault):
            job(make_config({"run": run, "input": "b.csv"}))
    with pytest.raises(TextclfError, match=fault):
        textclf.load(run).predict([ROW | odd])


@pytest.mark.parametrize("day", ["Jan 5, 2021", "5.1.2021", "44201", "1609848000", "20210105"])
def test_a_cell_in_another_clear_form_is_read_rightly(day, run):
    first, other = textclf.load(run).predict_proba([ROW, ROW | {"day": day, "amount": "$990.00"}])
    assert first.tolist() == other.tolist()


def test_python_standard_input_and_explanations_have_the_columns(run):
    model, odd = textclf.load(run), ROW | {"team": "east", "amount": None, "tags": []}
    for rows in ([ROW, odd], pd.DataFrame([ROW, odd]), pl.DataFrame([ROW, odd])):
        full, blank = model.predict(rows)
        assert set(full) == LABELS
        assert "asks" in blank and "gold" not in blank
    assert model.explain(ROW)["cold"][0]["word"] == "team=north"
    answer = command("predict", f"run={run}", stdin=json.dumps(ROW) + "\n").stdout
    assert set(json.loads(answer)["labels"]) == LABELS


def test_the_server_and_its_page_take_the_columns(run, page):
    with serving(run) as url:
        status, refusal = call(url + "predict", {"texts": ["help"]})
        assert (status, "'team'" in refusal["detail"]) == (422, True)
        odd = {"texts": ["help"], "columns": [ROW | {"day": "Q3 21"}]}
        assert call(url + "predict", odd)[0] == 422
        [found] = call(url + "predict", {"texts": ["help"], "columns": [ROW]})[1]["predictions"]
        assert set(found["labels"]) == LABELS
        page.goto(url)
        page.get_by_label("team").fill("north")
        page.fill("#text", "help")
        page.click("form button")
        assert "team=north" in page.locator("#why li", has_text="cold").inner_text()


def test_suggestions_keep_the_columns_for_the_next_run(run):
    table(200, seed=2).drop(columns="labels").to_csv("pool.csv", index=False)
    suggest(make_config({"run": run, "input": "pool.csv", "output": "next.csv"}))
    pool = {row["text"]: row for row in read_csv("pool.csv")}
    listed = read_csv("next.csv")
    assert all(row[name] == pool[row["text"]][name] for row in listed for name in COLUMNS)
    pd.DataFrame(listed).assign(checked="x").to_csv("next.csv", index=False)
    _, metrics = train_with(KEYS | {"data.path": [f"{run}/../a.csv", "next.csv"]})
    assert metrics["valid"]["micro_f1"] > 0.95


@pytest.mark.parametrize("seed", range(3))
def test_a_value_that_decides_a_label_is_not_drowned_by_words_that_say_nothing(seed):
    rng, words = random.Random(seed), [f"word{n}" for n in range(30)]
    days = [date(2021, 1, 1) + timedelta(rng.randrange(1000)) for _ in range(240)]
    rows = [
        [" ".join(rng.sample(words, 5)), day, "summer" if day.month in (7, 8) else "other"]
        for day in days
    ]
    pd.DataFrame(rows, columns=["text", "day", "label"]).to_csv("a.csv", index=False)
    _, metrics = train_with(KEYS | {"data.path": "a.csv", "data.feature_columns": ["day"]})
    assert metrics["valid"]["micro_f1"] > 0.97


@pytest.mark.parametrize("is_tree", [False, True])
def test_a_column_that_gives_labels_away_is_named_and_none_is_guessed(is_tree, capsys):
    frame = table(600).assign(noise=random.Random(0).choices("xyz", k=600))
    frame.assign(queue=frame.labels.str.upper()).to_csv("a.csv", index=False)
    keys = {"data.path": "a.csv", "data.label_column": "labels", "train.linear_tree": is_tree}
    _, metrics = train_with(KEYS | keys | {"data.feature_columns": ["noise", "queue"]})
    said = capsys.readouterr().err
    assert "The column 'noise' is read as categories" in said
    assert "'queue' alone nearly gives the labels away" in said and "'noise' alone" not in said
    _, plain = train_with(KEYS | keys | {"data.feature_columns": None})
    assert plain["valid"]["micro_f1"] < 0.8 < 0.95 < metrics["valid"]["micro_f1"]


def test_an_export_names_categories_and_nothing_that_identifies_somebody(tmp_path):
    rows = table(3000)
    secrets = ["jane.doe@corp.example", "GB29 NWBK 6016 1331 9268 19", "SSN 078-05-1120"]
    rows["payer"] = [[*secrets, *["cash"] * 4][n % 7] for n in range(len(rows))]
    rows["customer"] = [f"Client {n % 700 if n % 3 else n % 5}" for n in range(len(rows))]
    rows["sender"] = [f"user{n % 9}@corp.example" if n % 8 else "Jo" for n in range(len(rows))]
    rows.to_csv("a.csv", index=False)
    columns = ["team", "payer", "customer", "sender"]
    run, _ = train_with(KEYS | {"data.path": "a.csv", "data.feature_columns": columns})
    folder = export(make_config({"run": str(run)})).folder
    with np.load(next(folder.rglob("linear.npz"))) as arrays:
        named = json.loads(arrays["table/values"].tobytes())
    assert {name: {*values} for name, values in named.items() if values} == {
        "team": {"north", "south"},
        "payer": {"cash"},
    }
