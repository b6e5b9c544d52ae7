"""Say what is in a file of new documents, and whether the model is still right."""

from textclf.cli import launch

if __name__ == "__main__":
    launch("audit")
