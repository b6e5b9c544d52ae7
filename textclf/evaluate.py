"""Score a trained run on a labelled file."""

from textclf.cli import launch

if __name__ == "__main__":
    launch("evaluate")
