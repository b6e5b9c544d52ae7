"""What a worker does around any function of ours, and what the driver makes of its failure."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from ray.exceptions import RayError, RayTaskError

from textclf.errors import TextclfError, WorkerLost
from textclf.system import permissions, process

RETRIES = 5  # of work whose worker has died
USER_ERRORS = (TextclfError, OSError)  # which trying again would not mend
_QUOTED_CHARACTERS = 300


class Share(NamedTuple):
    """How the cluster is divided for some work."""

    workers: int
    cores: int  # of each
    gpus: int  # of each
    folder: Path  # that relative paths start from
    withheld: int  # the bits of a mode that the workers' files may not have

    @property
    def keys(self) -> dict[str, object]:
        """The keys that keep a worker within its share."""
        return {"threads": self.cores} | ({} if self.gpus else {"device": "cpu"})

    @property
    def reserved_cores(self) -> float:
        """What a lasting worker asks Ray for: half, which leaves room for a dead machine's."""
        return self.cores // 2 or 0.5

    def enter(self) -> None:
        """Prepare the worker's process."""
        process.dedicate()
        permissions.withhold(self.withheld)
        with suppress(OSError):  # URLs and absolute paths work without it.
            os.chdir(self.folder)
        if not self.gpus:
            os.environ["CUDA_VISIBLE_DEVICES"] = ""


@contextmanager
def explained() -> Iterator[None]:
    """Raise a worker's error as if it had happened here, and Ray's own as a lost worker."""
    try:
        yield
    except RayTaskError as error:
        if isinstance(error.cause, USER_ERRORS):
            raise error.cause from None
        raise
    except RayError as error:
        raise lost(error) from error


def lost(error: BaseException) -> WorkerLost:
    """Return the error for work that Ray has given up on."""
    return WorkerLost(
        "Ray's workers kept dying or could not start. Check the cluster's room with `ray status`, "
        "or try fewer, as in ray.workers=1. "
        f"Ray said: {str(error).strip()[-_QUOTED_CHARACTERS:]}"
    )
