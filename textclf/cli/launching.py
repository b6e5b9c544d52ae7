"""Start a command, and turn its errors into messages. This module needs no dependency."""

import gc
import os
import signal
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import NoReturn

from textclf.cli import terminal
from textclf.cli.catalogue import COMMANDS, usage
from textclf.cli.first_process import SIGNAL_STATUS
from textclf.errors import TextclfError
from textclf.system import log

_BLAS_SPINNING = "18"  # as a power of two of cycles. By default, idle threads take cores for long.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000  # Imports and rows make many objects, and few cycles.


def run_and_exit(name: str | None) -> NoReturn:
    """Run a command in a process that is then textclf's own."""
    name = name or _pop_command()
    _enter_checkout_environment()
    _leave_ascii_locale()
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", _BLAS_SPINNING)
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        log.set_default(terminal.Terminal())
        from textclf.cli.dispatch import dispatch

        dispatch(name, sys.argv[1:])
        sys.stdout.flush()
        gc.freeze()  # Going through every object once more would only delay the exit.
    except BrokenPipeError:  # as in `… | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(SIGNAL_STATUS + signal.SIGPIPE)
    except TextclfError as error:
        _end(f"Error: {error}", error, 1)
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        advice = "Check the path, its permissions and the free space, and run the command again."
        _end(f"Error: {where}{error.strerror or error}. {advice}", error, 1)
    except KeyboardInterrupt as error:
        _end("Stopped.", error, SIGNAL_STATUS + getattr(error, "number", signal.SIGINT))
    sys.exit(0)


def _pop_command() -> str:
    """Take the command's name off the arguments, or print the usage and exit."""
    name = sys.argv.pop(1) if len(sys.argv) > 1 else ""
    if name in ("-h", "--help"):
        print(usage())
        sys.exit(0)
    if name not in COMMANDS:
        sys.exit(f"There is no command {name!r}.\n{usage()}" if name else usage())
    return name


def _end(message: str, error: BaseException, status: int) -> NoReturn:
    log.info("\n".join([message, *getattr(error, "__notes__", [])]))
    sys.exit(status)


def _leave_ascii_locale() -> None:
    """Start again in UTF-8, or Python would garble every path, name and label that is not ASCII."""
    if sys.getfilesystemencoding() == "ascii" and not sys.flags.utf8_mode:
        os.environ["PYTHONUTF8"] = "1"
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])


def _enter_checkout_environment() -> None:
    """In a checkout, carry on in the .venv that make built if this Python lacks a dependency."""
    environment = Path(__file__).parents[2] / ".venv"
    python = environment / "bin/python"
    if not (environment.parent / "Makefile").exists() or Path(sys.prefix) == environment:
        return
    can_start = all(map(find_spec, ("hydra", "pydantic", "google_crc32c", "chardet")))
    if python.exists() and not (can_start and any(map(find_spec, ("tensorflow", "onnxruntime")))):
        os.execv(python, [str(python), *sys.orig_argv[1:]])
    if not can_start:
        sys.exit("Error: textclf's dependencies are not installed. Run: make install")
