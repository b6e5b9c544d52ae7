"""Read a request from standard input, train, and write the answer into the request's folder."""

import os
import sys
from contextlib import suppress
from threading import Thread

from textclf.errors import TextclfError
from textclf.members.encoder.messages import ANSWER, Answer, Request
from textclf.system import console, process


def _exit_with_parent() -> None:
    """Wait for standard input to close. Without the parent's lock, nothing may be written."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def main() -> None:
    """Answer one request. A stop leaves a checkpoint and no answer."""
    request = Request.model_validate_json(sys.stdin.readline())
    Thread(target=_exit_with_parent, daemon=True).start()
    # The model is built from files that are at hand.
    os.environ |= {"HF_HUB_DISABLE_TELEMETRY": "1", "TRANSFORMERS_VERBOSITY": "error"}
    with suppress(KeyboardInterrupt), process.stoppable(), console.quiet("--quiet" in sys.argv):
        from textclf.members.encoder.pytorch.loop import fine_tune

        try:
            answer = fine_tune(request.job(), request.folder)
        except (TextclfError, OSError) as error:
            answer = Answer(error=str(error))
        answer.write(request.folder / ANSWER)


if __name__ == "__main__":
    main()
