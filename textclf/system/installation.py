"""Where textclf's own files lie, in a checkout or in an installed package."""

from pathlib import Path

PACKAGE = Path(__file__).parents[1]
_IS_INSTALLED = (PACKAGE / "conf").is_dir()
CONF = PACKAGE / "conf" if _IS_INSTALLED else PACKAGE.parent / "conf"
LITE_PROJECT = PACKAGE / "lite.toml" if _IS_INSTALLED else PACKAGE.parent / "lite/pyproject.toml"
