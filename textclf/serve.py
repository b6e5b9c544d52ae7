"""Serve a run or an export over HTTP."""

from textclf.cli import launch

if __name__ == "__main__":
    launch("serve")
