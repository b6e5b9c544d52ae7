"""A trial's work on cards that behave as STAND_IN_CARDS says. Each trial leaves a mark."""

import atexit
import os
import signal
import time
from pathlib import Path

import numpy as np

from textclf.system import log
from textclf.system.cards.trial import Result

BEHAVIOURS = os.environ["STAND_IN_CARDS"].split()


def count_cards():
    with Path("trials").open("a") as marks:
        marks.write("x")
    return len(BEHAVIOURS)


def work(card, *_):
    behaviour = "cpu" if card is None else BEHAVIOURS[card]
    if behaviour == "fails":
        raise RuntimeError("CUDA_ERROR_INVALID_PTX")
    if behaviour == "crashes":
        os.kill(os.getpid(), signal.SIGKILL)
    if behaviour == "hangs":
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        time.sleep(600)
    if behaviour == "lingers":
        log.info("A remark that arrives together with the verdict")
        atexit.register(time.sleep, 4)
    factor = {"good": 1.001, "disagrees": 1.1, "nan": np.nan}.get(behaviour, 1)
    seconds = {"cpu": 1.0, "slow": 2.0}.get(behaviour, 0.1)
    return Result({"scores": np.ones(3), "gradient": factor * np.ones(3)}, seconds)
