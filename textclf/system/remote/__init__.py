"""Object storage, and whatever else has an fsspec URL. Only this package imports fsspec."""

import re
from pathlib import Path

URL = re.compile(r"([a-z][a-z0-9+]+)://(.*)", re.DOTALL)


def is_remote(path: Path | None) -> bool:
    """Tell a URL, which is a `path.RemotePath`, from a local path."""
    return path is not None and not isinstance(path, Path)
