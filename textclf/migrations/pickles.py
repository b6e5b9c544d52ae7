"""Let estimators that earlier releases pickled open."""

import sys

_FIRST_HOMES = ("textclf.workflows", "textclf.workflows.estimator")


def register_first_homes() -> None:
    """Have the module that the first release's pickles name stand for `textclf` itself."""
    for name in _FIRST_HOMES:
        sys.modules[name] = sys.modules["textclf"]
