"""What training in epochs reports, under the names that metrics.json uses."""

from typing import NamedTuple, TypedDict

from textclf.scoring.metrics import Metrics


class Setup(TypedDict):
    """What the arithmetic of training depends on."""

    kernel: str
    precision: str
    threads: int
    workers: int
    devices: int


class EpochFigures(TypedDict):
    """The work of one epoch."""

    train_seconds: float
    documents: int
    loss: float
    documents_per_second: float
    tokens_per_second: float
    input_wait_share: float
    valid_seconds: float
    peak_memory_mb: int


class EpochResult(EpochFigures):
    """A finished epoch, with the member's own validation scores."""

    epoch: int
    valid: Metrics


class History(NamedTuple):
    """All finished epochs, and the one whose weights were kept, counted from 1."""

    setup: Setup
    epochs: list[EpochResult]
    best_epoch: int
