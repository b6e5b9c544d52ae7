"""`textclf.load`."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from textclf.config import make_config
from textclf.model.classifier import Classifier
from textclf.runs.finding import named_or_newest, open_bundle


def load(
    run: str | os.PathLike[str] | None = None,
    *,
    device: str = "auto",
    threads: int | None = None,
    label: str | None = None,
    goal: str | None = None,
    precision: float | None = None,
    threshold: float | None = None,
    rules: str | os.PathLike[str] | None = None,
    min_labels: int | None = None,
    max_labels: int | None = None,
    review: float | None = None,
) -> Classifier:
    """Open a run or an export, by default the newest finished run under outputs/.

    The arguments from `label` on change its decision rule, as the keys under `threshold` do.
    """
    keys = {
        "threads": threads,
        "threshold.label": label,
        "threshold.goal": goal,
        "threshold.precision": precision,
        "threshold.value": threshold,
        "threshold.rules": rules,
        "threshold.min_labels": min_labels,
        "threshold.max_labels": max_labels,
        "threshold.review": review,
    }
    given = {key: value for key, value in keys.items() if value is not None}
    config = make_config({"device": device} | plain_values(given))
    source = named_or_newest(os.fspath(run) if run else None)
    layout = source.layout()
    return Classifier(
        open_bundle(source, config).model, layout.text if layout and not layout.width else ()
    )


def plain_values(keys: Mapping[str, Any]) -> dict[str, Any]:
    """Turn NumPy's numbers and path objects into what a command line would give."""

    def plain(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        return os.fspath(value) if isinstance(value, os.PathLike) else value

    return {key: plain(value) for key, value in keys.items()}
