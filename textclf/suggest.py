"""List the documents that are most worth labelling or correcting next."""

from textclf.cli import launch

if __name__ == "__main__":
    launch("suggest")
