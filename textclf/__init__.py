"""Fast multilabel text classification. docs/python.md describes the public names."""

from textclf.migrations.pickles import register_first_homes

__all__ = ["TextClassifier", "TextclfError", "dataset", "load", "tokenizer"]

TYPE_CHECKING = False  # Type checkers take this as true, and it spares importing `typing`.
if TYPE_CHECKING:
    from textclf.api.dataset import dataset
    from textclf.api.estimator import TextClassifier
    from textclf.api.loading import load
    from textclf.api.tokenizing import tokenizer
    from textclf.errors import TextclfError

register_first_homes()

_HOMES = {
    "TextClassifier": "textclf.api.estimator",
    "TextclfError": "textclf.errors",
    "dataset": "textclf.api.dataset",
    "load": "textclf.api.loading",
    "tokenizer": "textclf.api.tokenizing",
}


def __getattr__(name: str) -> object:
    """Import a public name on first use, so that `import textclf` costs nothing."""
    if name not in _HOMES:
        raise AttributeError(f"module 'textclf' has no attribute {name!r}")
    from importlib import import_module

    from textclf.errors import needs

    with needs(None):
        return getattr(import_module(_HOMES[name]), name)
