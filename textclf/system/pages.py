"""HTML pages: self-contained, with every value escaped, and no script but their own."""

import base64
import hashlib
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

_PACKAGE = Path(__file__).parents[1]


def render(template: str, **values: Any) -> str:
    """Fill a template with `values`, and return the page.

    template: a path inside the package, of a template that extends system/page.html. The .js file
        of the same name becomes its script, which the page's security policy allows by its hash.
    """
    script = (_PACKAGE / template).with_suffix(".js").read_text("utf-8")
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    environment = Environment(
        loader=FileSystemLoader(_PACKAGE),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["count"] = "{:,}".format
    environment.filters["share"] = "{:.3f}".format
    page = environment.get_template(template)
    return page.render(values, script=Markup(script), script_hash=script_hash)
