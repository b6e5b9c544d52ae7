"""A GPU proves itself in a trial before it is trusted, and the verdict is remembered.

This package needs only NumPy, so that `make gpu-check` runs where textclf is not installed.
"""

import hashlib
import json
import os
import subprocess
import time
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from subprocess import DEVNULL, PIPE
from threading import Lock

from textclf.errors import ConfigError
from textclf.system import log
from textclf.system.cards.trial import Trial, Verdict
from textclf.system.forks import no_fork
from textclf.system.installation import cache_home
from textclf.system.locks import in_turn

_LISTING = ["nvidia-smi", "--query-gpu=uuid,name,driver_version", "--format=csv,noheader"]
_LISTING_SECONDS = 20
_PACKAGES = ("textclf", "tensorflow", "keras", "torch", "nvidia")  # by the start of their names
_VARIABLES = ("CUDA_VISIBLE_DEVICES", "LD_LIBRARY_PATH", "XLA_FLAGS")
_FAULT_SECONDS = 24 * 3600  # for which a fault is remembered. The card may only have been busy.
_one_trial = Lock()


def listed_cards() -> str:
    """Return a line for each of NVIDIA's GPUs with its driver, unless all are hidden."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return ""
    try:
        lister = subprocess.Popen(_LISTING, stdout=PIPE, stderr=DEVNULL, text=True)
        listing, _ = lister.communicate(timeout=_LISTING_SECONDS)
    except OSError:
        return ""
    except subprocess.TimeoutExpired:
        lister.kill()  # and no waiting, since it may be stuck in the driver
        return ""
    return "" if lister.returncode else listing.strip()


def pytorch_trial(cores: int) -> Trial:
    """Return the trial that a card must pass for fine-tuning."""
    return Trial("PyTorch", "textclf.system.cards.pytorch", (cores,), "Install its CUDA build.")


def uses_card(trial: Trial, device: str) -> bool:
    """Settle the key `device` for a library. After a failed trial, `auto` warns and `gpu` stops."""
    if device == "cpu":
        return False
    with no_fork(), _one_trial:
        return _uses_card(trial, is_demanded=device == "gpu")


@cache
def _uses_card(trial: Trial, is_demanded: bool) -> bool:
    cards = listed_cards()
    if not (cards or is_demanded):
        return False
    with in_turn(cache_home() / "cards"):  # Trials at the same time would slow each other down.
        verdict = _remembered(trial, cards)
        if not verdict or (verdict.fault and is_demanded):
            log.info(f"Trying the GPU with {trial.library}. The verdict will be remembered.")
            verdict = judge(trial)
    if verdict.fault and is_demanded:
        raise ConfigError(f"device=gpu: {verdict.fault} To use the CPU, type device=cpu.")
    if verdict.fault:
        log.warn(f"The CPU does the work. {verdict.fault} To try the GPU again, type device=gpu.")
    return not verdict.fault


def judge(trial: Trial) -> Verdict:
    """Hold a trial, and remember its verdict."""
    verdict = trial.hold()
    if cards := listed_cards():
        with suppress(OSError):
            path = _verdict_file(trial, cards)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(verdict._asdict()))
    return verdict


def _remembered(trial: Trial, cards: str) -> Verdict | None:
    with suppress(OSError, ValueError, TypeError):
        path = _verdict_file(trial, cards)
        verdict = Verdict(**json.loads(path.read_bytes()))
        if not verdict.fault or time.time() - path.stat().st_mtime < _FAULT_SECONDS:
            return verdict
    return None


def _verdict_file(trial: Trial, cards: str) -> Path:
    """Name a file after all that a verdict depends on."""
    installed = (f"{own.name} {own.version}".lower() for own in metadata.distributions())
    versions = sorted(own for own in installed if own.startswith(_PACKAGES))
    facts = repr([trial, cards, versions, *map(os.environ.get, _VARIABLES)])
    return cache_home() / "cards" / f"{hashlib.sha256(facts.encode()).hexdigest()[:20]}.json"
