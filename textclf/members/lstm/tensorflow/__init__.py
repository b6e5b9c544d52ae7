"""Everything that needs TensorFlow, which importing this package loads without its log noise."""

import logging
import os
from contextlib import AbstractContextManager, nullcontext

from textclf.errors import needs
from textclf.system import process


def muffled() -> AbstractContextManager[None]:
    """Hold back TensorFlow's log, which it writes at its start whatever TF_CPP_MIN_LOG_LEVEL is."""
    return process.muffled() if os.environ["TF_CPP_MIN_LOG_LEVEL"] == "3" else nullcontext()


_DEFAULTS = {
    "TF_CPP_MIN_LOG_LEVEL": "3",
    "TF_ENABLE_ONEDNN_OPTS": "1",  # TensorFlow leaves it off on many AMD CPUs
    "TF_ONEDNN_USE_SYSTEM_ALLOCATOR": "1",  # its own pool only ever grows
    "TF_FORCE_GPU_ALLOW_GROWTH": "true",  # or its first op takes a whole card
}
ENVIRONMENT = {name: os.environ.setdefault(name, value) for name, value in _DEFAULTS.items()}
with needs(None), muffled():
    import tensorflow  # noqa: F401

if os.environ["TF_CPP_MIN_LOG_LEVEL"] == "3":
    logging.getLogger("tensorflow").setLevel(logging.ERROR)
