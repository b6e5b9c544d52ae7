from textclf.training.training import run  # noqa: F401
