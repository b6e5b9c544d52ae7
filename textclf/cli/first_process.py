"""Stand in for an init program, where a command is a container's first process."""

import os
import signal
from contextlib import suppress

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
SIGNAL_STATUS = 128  # A shell adds the signal's number to this.


def leave_process_one() -> None:
    """As process 1, return in a child, and stay behind to pass signals on and collect orphans.

    Linux drops a signal to process 1 unless it has a handler, and Python's handlers cannot run
    during a wait in native code. While TensorFlow waits for workers, it also swallows SIGTERM. So
    SIGUSR1 goes along with that, which the child ignores except within `process.killable`.
    """
    if os.getpid() != 1:
        return
    earlier_mask = signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
    signal.signal(signal.SIGUSR1, signal.SIG_IGN)
    child = os.fork()

    def pass_on(number: int, _: object) -> None:
        with suppress(ProcessLookupError):
            os.kill(child, number)
            if number == signal.SIGTERM:
                os.kill(child, signal.SIGUSR1)

    for number in _SIGNALS if child else ():
        signal.signal(number, pass_on)
    signal.pthread_sigmask(signal.SIG_SETMASK, earlier_mask)
    while child:
        ended, status = os.wait()
        if ended == child:
            code = os.waitstatus_to_exitcode(status)
            code = -signal.SIGTERM if code == -signal.SIGUSR1 else code
            os._exit(code if code >= 0 else SIGNAL_STATUS - code)
