from textclf.shards.cache import run  # noqa: F401
