"""Show runs side by side."""

from textclf.cli import launch

if __name__ == "__main__":
    launch("compare")
