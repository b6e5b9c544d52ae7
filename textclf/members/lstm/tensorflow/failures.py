"""Say what lies behind an error of TensorFlow's: memory, another worker, or the device."""

from collections.abc import Iterator
from contextlib import contextmanager

import tensorflow as tf

from textclf.errors import TextclfError, WorkerLost

_QUOTED_CHARACTERS = 300
_OF_THE_NETWORK = (
    tf.errors.UnavailableError,
    tf.errors.AbortedError,
    tf.errors.CancelledError,
    tf.errors.DeadlineExceededError,
)
# Another worker's error arrives with its own type, and one of these in its message.
_FROM_ELSEWHERE = ("collective ops is aborted", "coordination", "nccl")
_OF_THE_CARD = ("dnn", "rnn", "cuda", "blas", "gpu", "libdevice", "ptx")


@contextmanager
def explained(has_workers: bool = False) -> Iterator[None]:
    """Turn TensorFlow's errors inside the block into messages."""
    try:
        yield
    except tf.errors.OpError as error:
        raise _explanation(error, has_workers) from error


def _explanation(error: tf.errors.OpError, has_workers: bool) -> TextclfError:
    message = error.message.lower()
    quoted = f"TensorFlow said: {error.message.strip()[-_QUOTED_CHARACTERS:]}"
    is_from_elsewhere = any(mark in message for mark in _FROM_ELSEWHERE)
    if has_workers and (is_from_elsewhere or isinstance(error, _OF_THE_NETWORK)):
        return WorkerLost(
            "Lost touch with another worker, whose own log may say why. Check that all of them "
            f"can reach each other's ports. {quoted}"
        )
    if isinstance(error, tf.errors.ResourceExhaustedError):
        return TextclfError(
            "The device ran out of memory. Check that no other program is using it, lower "
            f"train.max_batch_tokens, or type device=cpu. {quoted}"
        )
    if any(mark in message for mark in _OF_THE_CARD):
        return TextclfError(
            "The GPU or its libraries failed. Check the driver with nvidia-smi and the rest with "
            f"`make gpu-check`, or type device=cpu. {quoted}"
        )
    return TextclfError(
        f"TensorFlow failed with {type(error).__name__}. For its log, run the command again with "
        f"TF_CPP_MIN_LOG_LEVEL=0. {quoted}"
    )
