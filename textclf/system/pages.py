"""HTML pages: self-contained, with every value escaped, and no script but their own."""

import base64
import hashlib
from collections.abc import Sequence
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from textclf.system.installation import PACKAGE


def render(template: str, shared_scripts: Sequence[str] = (), **values: Any) -> str:
    """Fill a template with `values`, and return the page.

    template: a path inside the package, of a template that extends system/page.html. The .js file
        of the same name follows system/page.js in its script, which the page's security policy
        allows by its hash.
    shared_scripts: further files beside the template, which come between those two
    """
    own = (PACKAGE / template).with_suffix(".js")
    files = PACKAGE / "system/page.js", *map(own.with_name, shared_scripts), own
    script = "".join(file.read_text("utf-8") for file in files)
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    page = templates(autoescape=True).get_template(template)
    return page.render(values, script=Markup(script), script_hash=script_hash)


def templates(**options: Any) -> Environment:
    """Return the package's templates, by their paths inside it. `options` are Jinja's."""
    environment = Environment(
        loader=FileSystemLoader(PACKAGE),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        **options,
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    environment.filters["count"] = "{:,}".format
    environment.filters["share"] = "{:.3f}".format
    return environment
