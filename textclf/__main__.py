"""`textclf NAME key=value …`, the same as `python -m textclf.NAME key=value …`."""

import sys

from textclf.cli import COMMANDS, launch


def main() -> None:
    name = sys.argv.pop(1) if len(sys.argv) > 1 else ""
    if name in COMMANDS:
        launch(name)
    lines = [f"  {key:10}{command.purpose}" for key, command in COMMANDS.items()]
    usage = "\n".join(["Usage: textclf COMMAND [key=value ...] [--help]", "", *lines])
    if name not in ("-h", "--help"):
        sys.exit(f"There is no command {name!r}.\n{usage}" if name else usage)
    print(usage)


if __name__ == "__main__":
    main()
