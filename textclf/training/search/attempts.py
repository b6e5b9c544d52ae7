"""Run one trial to whatever end it comes to, here or on a worker."""

import time
import warnings
from contextlib import ExitStack
from typing import NamedTuple

import optuna

from textclf.config import Keys
from textclf.errors import Unreachable
from textclf.system import console, process
from textclf.system.stopwatch import Stopwatch
from textclf.training.search.study import Pruner
from textclf.training.search.trials import Result, Trials


class Outcome(NamedTuple):
    """How a trial ended."""

    result: Result | None
    fate: str  # why there is no result
    seconds: float
    pruner: Pruner  # with what it has seen


def attempt(trials: Trials, keys: Keys, pruner: Pruner, deadline: float | None) -> Outcome:
    """Try some keys, quietly, until a time in seconds since 1970.

    The default trial is needed, so it has no deadline, and its failure is the search's.
    """
    stopwatch, result, fate = Stopwatch(), None, ""
    try:
        with ExitStack() as stack:
            if deadline:
                stack.enter_context(console.quiet())
                stack.enter_context(warnings.catch_warnings(action="ignore"))
                stack.enter_context(process.time_limit(deadline - time.time()))
            result = trials.run(keys, pruner.watch)
    except optuna.TrialPruned:
        fate = "pruned"
    except process.TimeIsUp:
        fate = "out of time"
    except Exception as error:
        if not deadline or isinstance(error, Unreachable):
            raise
        fate = f"failed ({str(error) or type(error).__name__})"
    return Outcome(result, fate, stopwatch.seconds, pruner)
