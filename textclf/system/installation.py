"""Where textclf's own files lie, in a checkout or in an installed package."""

import os
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
_IS_INSTALLED = (PACKAGE / "conf").is_dir()
CONF = PACKAGE / "conf" if _IS_INSTALLED else PACKAGE.parent / "conf"
LITE_PROJECT = PACKAGE / "lite.toml" if _IS_INSTALLED else PACKAGE.parent / "lite/pyproject.toml"


def cache_home() -> Path:
    """Return the folder for what textclf remembers on this machine, and can do without."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    return Path(home, "textclf")
