"""pyarrow's names, imported at first use. Predicting on text needs none, so `lite` lacks it."""

from importlib import import_module
from typing import Any

from textclf.errors import MissingPackage


def __getattr__(name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    try:
        if name in ("compute", "parquet"):
            return import_module(f"pyarrow.{name}")
        return getattr(import_module("pyarrow"), name)
    except ModuleNotFoundError as error:
        raise MissingPackage(
            "Parquet and .zst files need pyarrow, which is not installed. Run: pip install pyarrow"
        ) from error
