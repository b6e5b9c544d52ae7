"""Errors that a user can put right. Each says where, what, and what to type next."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec


class TextclfError(Exception):
    """The family's root. Commands print these without a traceback."""


class ConfigError(TextclfError):
    """A key, value or device that cannot be used."""


class DataError(TextclfError):
    """A corpus that cannot be read."""


class ArgumentError(DataError, ValueError):
    """Texts or labels that a program has passed. scikit-learn expects a `ValueError` for those."""


class StorageError(TextclfError):
    """Shards or a run that are missing, damaged, busy or too new."""


class Damaged(StorageError):
    """A file that is missing or cannot be read, as opposed to one that is too new."""


class Unreachable(TextclfError):
    """A bucket or a cluster that is missing, refuses access or does not answer.

    It is no `StorageError`, since nothing is known of the files, which may well be whole.
    """


class WorkerLost(TextclfError):
    """Another process of the same job has failed or cannot be reached."""


class MissingPackage(TextclfError, ImportError):
    """An optional dependency that is not installed."""


@contextmanager
def needs(extra: str | None) -> Iterator[None]:
    """Say how to install what the block imports: an extra, or None for the full package."""
    try:
        yield
    except ModuleNotFoundError as error:
        advice = (
            f"In textclf's folder, run: pip install '.[{extra}]'"
            if extra
            else "Name an export, which works without it, or use the full package: pip install ."
        )
        raise MissingPackage(
            f"This needs {error.name}, which is not installed. {advice}"
        ) from error


def require(package: str, extra: str | None = None) -> None:
    """Refuse to go on without a part of the full package or of an extra, and import nothing."""
    with needs(extra):
        if not find_spec(package):
            raise ModuleNotFoundError(name=package)
