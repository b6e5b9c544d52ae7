"""Errors that a user can put right. Each says where, what, and what to type next."""


class TextclfError(Exception):
    """The family's root. Commands print these without a traceback."""


class ConfigError(TextclfError):
    """A key, value or device that cannot be used."""


class DataError(TextclfError):
    """A corpus that cannot be read."""


class StorageError(TextclfError):
    """Shards or a run that are missing, damaged, busy or too new."""
