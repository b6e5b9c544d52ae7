"""pyarrow's names, imported at first use. Predicting on text needs none, so `lite` lacks it."""

import sys
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from textclf.errors import MissingPackage
from textclf.system import process


@cache
def is_installed() -> bool:
    """Tell whether pyarrow is there."""
    return find_spec("pyarrow") is not None


def reader_of(data: memoryview) -> Any:
    """Return a file of bytes that Arrow owns. Its threads cannot free Python's during an exit."""
    buffer = __getattr__("allocate_buffer")(len(data))
    __getattr__("FixedSizeBufferWriter")(buffer).write(data)
    return __getattr__("BufferReader")(buffer)


@cache
def _import_pyarrow() -> Any:
    """Import it. Its first array looks for pandas, which a command need not wait for."""
    pyarrow = import_module("pyarrow")
    if process.is_ours():
        sys.meta_path.insert(0, finder := _WithoutPandas())
        try:
            pyarrow.array([])
        finally:
            sys.meta_path.remove(finder)
    return pyarrow


class _WithoutPandas:
    def find_spec(self, name: str, path: Any, target: Any = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def __getattr__(name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    try:
        pyarrow = _import_pyarrow()
        if name in ("compute", "csv", "json", "parquet"):
            return import_module(f"pyarrow.{name}")
        return getattr(pyarrow, name)
    except ModuleNotFoundError as error:
        raise MissingPackage(
            "Parquet and .zst files need pyarrow, which is not installed. Run: pip install pyarrow"
        ) from error
