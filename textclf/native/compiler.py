"""Decorators that turn Python functions into machine code.

Compiled code allocates nothing, counts no references and holds no lock of Python's. It does not
check indices either, so its callers must; with NUMBA_BOUNDSCHECK=1 it does, for tests.
"""

import shutil
from collections.abc import Callable
from pathlib import Path
from threading import Lock
from typing import Any, TypeVar, cast

import numba
from numba.core.types.misc import unliteral

from textclf.native.cache import cache_entry

F = TypeVar("F", bound=Callable[..., Any])
# Multiplies and adds may fuse, but nothing is reordered, and a NaN stays a NaN.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}, "_nrt": False}
_compiling = Lock()


def kernel(function: F) -> F:
    """Compile a function that only other compiled functions call."""
    return _internal(function, forceinline=False)


def inlined(function: F) -> F:
    """Like `kernel`, for a small function that is copied into its callers."""
    return _internal(function, forceinline=True)


def _internal(function: F, forceinline: bool) -> F:
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": forceinline}
    dispatcher = numba.njit(**_OPTIONS, **options)(function)
    template = dispatcher.get_call_template
    # Numba would otherwise compile the function anew for each constant that it is called with.
    dispatcher.get_call_template = lambda args, kws: template(list(map(unliteral, args)), kws)
    return cast(F, dispatcher)


class Program:
    """A compiled function that Python calls. Use it as a decorator.

    It is compiled, or read from the cache, at its first call. Types are not looked at again, so
    arguments of other types need another `variant`.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._variants: dict[str, Callable[..., Any]] = {}
        self.__doc__ = function.__doc__

    def __call__(self, *arguments: Any, variant: str = "") -> Any:
        """Run the function."""
        if variant not in self._variants:
            with _compiling:
                self._variants[variant] = self._load(variant, tuple(map(numba.typeof, arguments)))
        return self._variants[variant](*arguments)

    def _load(self, variant: str, signature: tuple[Any, ...]) -> Callable[..., Any]:
        name = f"{self._function.__name__}-{variant}".rstrip("-")
        with cache_entry(name) as folder:
            if folder:
                try:
                    return self._compile(signature, folder)
                except numba.NumbaError:
                    raise
                except (
                    Exception
                ):  # A damaged entry raises any of a dozen kinds, as a full disk does.
                    shutil.rmtree(folder, ignore_errors=True)
            return self._compile(signature, None)

    def _compile(self, signature: tuple[Any, ...], folder: Path | None) -> Callable[..., Any]:
        usual_folder = numba.config.CACHE_DIR
        numba.config.CACHE_DIR = str(folder or "")  # which Numba reads as it makes the dispatcher
        try:
            compiler = numba.njit(**_OPTIONS, cache=bool(folder), no_cfunc_wrapper=True)
            dispatcher = compiler(self._function)
        finally:
            numba.config.CACHE_DIR = usual_folder
        return dispatcher.compile(signature)
