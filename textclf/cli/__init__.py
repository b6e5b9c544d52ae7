"""Arguments in, text out. Only this package prints, and only it imports Hydra."""

import signal

from textclf.cli.first_process import leave_process_one


def launch(name: str | None = None) -> None:
    """Run a command, by default the one that the first argument names, and exit.

    This module imports next to nothing, so that Ctrl-C is under control from the start.
    """
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Until there is work to save, just end.
    leave_process_one()
    from textclf.cli.launching import run_and_exit

    run_and_exit(name)
