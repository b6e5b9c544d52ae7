"""Score a run, or another model's predictions, on labelled documents."""

from textclf.cli import launch

if __name__ == "__main__":
    launch("evaluate")
