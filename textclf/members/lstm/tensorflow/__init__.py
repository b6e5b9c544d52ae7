"""Everything that needs TensorFlow, which importing this package loads without its log noise."""

import logging
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from textclf.errors import needs


@contextmanager
def muffled() -> Iterator[None]:
    """Hold back what native code writes to standard error, unless the block fails.

    TensorFlow logs while it starts, before it looks at TF_CPP_MIN_LOG_LEVEL.
    """
    if os.environ["TF_CPP_MIN_LOG_LEVEL"] != "3":
        yield
        return
    sys.stderr.flush()
    with tempfile.TemporaryFile() as held:
        saved = os.dup(2)
        os.dup2(held.fileno(), 2)
        try:
            yield
        except Exception:
            held.seek(0)
            os.write(saved, held.read())
            raise
        finally:
            os.dup2(saved, 2)
            os.close(saved)


os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")  # TensorFlow leaves it off on many AMD CPUs
os.environ.setdefault("TF_ONEDNN_USE_SYSTEM_ALLOCATOR", "1")  # its own pool only ever grows
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # or its first op takes a whole card
with needs(None), muffled():
    import tensorflow  # noqa: F401

if os.environ["TF_CPP_MIN_LOG_LEVEL"] == "3":
    logging.getLogger("tensorflow").setLevel(logging.ERROR)
