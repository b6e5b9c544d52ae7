"""The page at /docs, which is made from the routes' OpenAPI schema."""

from typing import Any

from textclf.system.pages import render

Schema = dict[str, Any]
_HIDDEN = ("HTTPValidationError", "ValidationError")  # FastAPI's own, which no route gives


def reference_page(openapi: Schema, needs_token: bool) -> str:
    """Return the page. Its script asks the server for an example, which may need the token."""
    query = openapi["paths"]["/predict"]["post"]["requestBody"]["content"]["application/json"]
    bodies = {"Query": query["schema"]} | openapi["components"]["schemas"]
    return render(
        "serving/reference.html",
        ["client.js"],
        paths=openapi["paths"],
        bodies={name: own for name, own in bodies.items() if name not in _HIDDEN},
        spell=_spell,
        needs_token=needs_token,
    )


def _spell(schema: Schema) -> str:
    """Name a field's type in words."""
    if "$ref" in schema:
        return schema["$ref"].rpartition("/")[2]
    if options := [own for own in schema.get("anyOf", ()) if own.get("type") != "null"]:
        return _spell(options[0]) if len(options) == 1 else "cell"
    if "enum" in schema:
        return " or ".join(schema["enum"])
    if "items" in schema:
        return f"list of {_spell(schema['items'])}"
    if "additionalProperties" in schema:
        return f"object of {_spell(schema['additionalProperties'])}"
    return "pair" if "prefixItems" in schema else schema.get("type", "text")
