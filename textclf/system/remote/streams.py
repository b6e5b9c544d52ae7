"""Reach a store, and read and write its objects, with errors that a user can act on."""

import errno
import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from textclf.errors import ConfigError, Unreachable
from textclf.system.scratch import new_scratch_folder

_ACCESS_FAULTS = ("Credential", "Profile", "Token")  # in the names of the libraries' errors
_S3 = ("s3", "s3a")
_SILENT_SECONDS = 300  # after which a web server is given up
_READ_BYTES = 8 << 20  # in one request


def file_system(url: str) -> tuple[Any, str]:
    """Return the fsspec file system of a URL, and the path within it."""
    import fsspec

    protocol = url.partition("://")[0]
    if protocol not in fsspec.available_protocols():
        raise ConfigError(f"{url}: there is no storage called {protocol}. Type s3://BUCKET/KEY.")
    try:
        fsspec.get_filesystem_class(protocol)
    except ImportError as error:
        extra = "In textclf's folder, run: pip install '.[s3]'"
        advice = extra if protocol in _S3 else error
        raise Unreachable(f"{url} needs a package that is not installed. {advice}") from None
    with reaching(url):
        return fsspec.url_to_fs(url, **_options(protocol))


def _options(protocol: str) -> dict[str, Any]:
    if protocol in ("http", "https"):
        import aiohttp

        # By default a session ends after five minutes, and ignores HTTPS_PROXY.
        timeout = aiohttp.ClientTimeout(
            None, sock_connect=_SILENT_SECONDS, sock_read=_SILENT_SECONDS
        )
        return {"client_kwargs": {"timeout": timeout, "trust_env": True}}
    if protocol in ("sftp", "ssh"):  # It caches nothing, and paramiko would refuse the option.
        return {}
    # Nothing is cached, since other machines write there too. Cloudflare R2 needs even parts.
    return {"use_listings_cache": False} | ({"fixed_upload_size": True} if protocol in _S3 else {})


@cache
def downloaded(url: str) -> Path:
    """Fetch a web address once. Its server may tell no size and serve no ranges."""
    (store, key), copy = file_system(url), new_scratch_folder() / "download"
    with reaching(url):
        store.get_file(key, str(copy))
    return copy


@contextmanager
def reaching(url: str) -> Iterator[None]:
    """Explain a request's failure. A library's own words are left out: they may hold secrets."""
    try:
        yield
    except FileNotFoundError as error:
        if "bucket does not exist" in str(error):
            raise Unreachable(
                f"{url}: the bucket does not exist. Create it, or check its name and the endpoint, "
                "such as AWS_ENDPOINT_URL."
            ) from None
        raise FileNotFoundError(errno.ENOENT, "No such file", url) from None
    except Exception as error:
        kind = type(error).__name__
        if isinstance(error, PermissionError) or any(part in kind for part in _ACCESS_FAULTS):
            raise Unreachable(
                f"{url}: access was refused ({kind}). Check that this machine has credentials, "
                "such as AWS_ACCESS_KEY_ID or AWS_PROFILE, and what they allow."
            ) from None
        if kind == "FileExpired":
            raise Unreachable(
                f"{url} changed while it was read. Run the command again once nothing is writing "
                "to it."
            ) from None
        raise Unreachable(
            f"{url}: the connection failed, or the store did not answer as it should ({kind}). "
            "Check the network and the endpoint, such as AWS_ENDPOINT_URL, and run the command "
            "again."
        ) from None


class Download(io.RawIOBase):
    """An object that is read in ranges, as far as its bytes are asked for."""

    def __init__(self, url: str) -> None:
        self._url = url
        store, key = file_system(url)
        with reaching(url):
            self._file = store.open(key, "rb", block_size=_READ_BYTES)

    def readable(self) -> bool:
        """Return True."""
        return True

    def seekable(self) -> bool:
        """Return True."""
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        """Go to a position, and return it."""
        return self._file.seek(offset, whence)

    def readall(self) -> bytes:
        """Return the rest."""
        with reaching(self._url):
            return self._file.read()

    def readinto(self, buffer: Any) -> int:
        """Fill a buffer as far as the object goes, and return the number of bytes."""
        with reaching(self._url):
            block = self._file.read(len(buffer))
        buffer[: len(block)] = block
        return len(block)


class Upload(io.RawIOBase):
    """An object that is sent in parts, and appears only if its `with` block succeeds."""

    def __init__(self, url: str) -> None:
        self._url = url
        store, key = file_system(url)
        with reaching(url):
            self._file = store.open(key, "wb", autocommit=False)

    def writable(self) -> bool:
        """Return True."""
        return True

    def tell(self) -> int:
        """Return the number of bytes written."""
        return self._file.tell()

    def write(self, block: Any) -> int:
        """Add bytes, and return their number."""
        with reaching(self._url):
            return self._file.write(block)

    def __exit__(self, kind: object, *_: object) -> None:
        try:
            if kind is None:
                with reaching(self._url):
                    self._file.close()
                    self._file.commit()
            else:
                with suppress(Exception):  # The block's own error says more.
                    self._file.discard()
        finally:
            with suppress(AttributeError):  # Else fsspec would send the rest when it is collected.
                self._file.closed = True
            self.close()
