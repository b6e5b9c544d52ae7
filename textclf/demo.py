"""Write the synthetic demo corpus to a file."""

from textclf.cli import launch

if __name__ == "__main__":
    launch("demo")
