"""Label documents on a page with a model's help, or have a language model label them."""

from textclf.cli import launch

if __name__ == "__main__":
    launch("label")
