"""Label the documents of a file or of standard input."""

from textclf.cli import launch

if __name__ == "__main__":
    launch("predict")
