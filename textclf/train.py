"""Train a classifier, sharding first if need be."""

from textclf.cli import launch

if __name__ == "__main__":
    launch("train")
