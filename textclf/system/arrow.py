"""pyarrow's names, imported at first use. Predicting on text needs none, so `lite` lacks it."""

from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from textclf.errors import MissingPackage


@cache
def is_installed() -> bool:
    """Tell whether pyarrow is there."""
    return find_spec("pyarrow") is not None


def reader_of(data: memoryview) -> Any:
    """Return a file of bytes that Arrow owns. Its threads cannot free Python's during an exit."""
    buffer = __getattr__("allocate_buffer")(len(data))
    __getattr__("FixedSizeBufferWriter")(buffer).write(data)
    return __getattr__("BufferReader")(buffer)


def __getattr__(name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    try:
        if name in ("compute", "csv", "json", "parquet"):
            return import_module(f"pyarrow.{name}")
        return getattr(import_module("pyarrow"), name)
    except ModuleNotFoundError as error:
        raise MissingPackage(
            "Parquet and .zst files need pyarrow, which is not installed. Run: pip install pyarrow"
        ) from error
