"""Find the best run that a given time allows."""

from textclf.cli import launch

if __name__ == "__main__":
    launch("search")
