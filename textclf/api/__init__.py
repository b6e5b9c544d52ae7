"""The public Python names, which docs/python.md describes."""
