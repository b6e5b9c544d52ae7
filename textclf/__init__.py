"""Fast multilabel text classification. docs/python.md describes the public names."""

from importlib import import_module
from typing import Any

from textclf.errors import TextclfError
from textclf.errors import needs as _needs

__all__ = ["TextClassifier", "TextclfError", "dataset", "load"]

_HOMES = {
    "TextClassifier": "textclf.api.estimator",
    "dataset": "textclf.members.lstm.tensorflow.pipeline",
    "load": "textclf.api.loading",
}


def __getattr__(name: str) -> Any:
    """Import a public name on first use, so that `import textclf` costs nothing."""
    if name not in _HOMES:
        raise AttributeError(f"module 'textclf' has no attribute {name!r}")
    with _needs(None):
        return getattr(import_module(_HOMES[name]), name)
