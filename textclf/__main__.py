"""`textclf NAME key=value …`, the same as `python -m textclf.NAME key=value …`."""

from textclf.cli import launch


def main() -> None:
    """Run the command that the first argument names."""
    launch()


if __name__ == "__main__":
    main()
