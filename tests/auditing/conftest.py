import csv
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from tests.helpers import HOSTILE, demo_rows, new_subject, train_with, write_jsonl


@pytest.fixture(scope="session")
def month(tmp_path_factory):
    """A model, and a file in which one label grows in March and a new subject comes up."""
    home = tmp_path_factory.mktemp("month")
    rows = demo_rows(6000, words=25)
    for row in rows:
        row["labels"] = [HOSTILE.get(name, name) for name in row["labels"]]
    keys = {
        "data.path": str(write_jsonl(home / "old.jsonl", rows[:3000])),
        "run": str(home / "run"),
    }
    run, _ = train_with(keys | {"model.members": ["baseline"], "shard.dir": str(home / "shards")})
    rng, new = np.random.default_rng(0), rows[3000:]
    dated = [
        row | {"sent": f"{rng.integers(1, 29)}/{n % 3 + 1}/2026 9:15"}
        for n, row in enumerate(new[:1500])
    ]
    dated += [row | {"sent": "14/3/2026"} for row in new[1500:] if "shipping" in row["labels"]]
    dated += [
        {
            "id": f"new{n}",
            "text": f"<img src=x onerror=alert(1)> {text}",
            "labels": ["baking"],
            "sent": "2/2/2026",
        }
        for n, text in enumerate(new_subject(60))
    ]
    with Path(home / "month.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, ["id", "text", "sent"], extrasaction="ignore")
        writer.writeheader()
        writer.writerows(dated)
    return SimpleNamespace(run=run, file=home / "month.csv", rows=dated, usual=new)
