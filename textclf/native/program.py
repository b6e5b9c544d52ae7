"""Call compiled code from Python. Once a program is in the cache, Numba is not even imported."""

import ctypes
from collections.abc import Callable
from importlib import import_module
from threading import Lock
from typing import Any

import numpy as np

from textclf.native import FAILED, WRONG_TYPES, obstacle

_EntryPoint = ctypes.PYFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p, ctypes.py_object)
_loading = Lock()
_engines: list[Any] = []  # They own the memory that the code lies in.


class Program:
    """A `kernel` that Python calls, by its module and name. Other threads run meanwhile.

    It takes numbers, C-contiguous arrays and tuples of those, and returns nothing or a count. It
    is compiled, or read from the cache, at the first call with arguments of new types.
    """

    def __init__(self, module: str, name: str) -> None:
        self._module, self._name = module, name
        self._variants: dict[str, Callable[..., int]] = {}

    def __call__(self, *arguments: Any) -> int:
        """Run the function. With Numba switched off, one without vectors runs as Python."""
        if not self._variants and obstacle():
            with np.errstate(over="ignore"):  # Hashes wrap around.
                return getattr(import_module(self._module), self._name)(*arguments)
        for entry in list(self._variants.values()):
            if (result := _run(entry, arguments)) != WRONG_TYPES:
                return result
        signature = _describe(arguments)
        with _loading:
            if signature not in self._variants:
                self._variants[signature] = self._load(signature, arguments)
        return _run(self._variants[signature], arguments)

    def _load(self, signature: str, arguments: tuple[Any, ...]) -> Callable[..., int]:
        from llvmlite import binding

        from textclf.native.cache import cached_code

        def compile_() -> bytes:
            from textclf.native.compiler import machine_code

            return machine_code(getattr(import_module(self._module), self._name), arguments)

        code = cached_code(self._module, self._name, signature, compile_)
        symbol, _, object_file = code.partition(b"\n")
        binding.initialize_native_target()
        binding.initialize_native_asmprinter()
        machine = binding.Target.from_default_triple().create_target_machine(jit=True)
        _engines.append(
            engine := binding.create_mcjit_compiler(binding.parse_assembly(""), machine)
        )
        engine.add_object_file(binding.ObjectFileRef.from_data(object_file))
        engine.finalize_object()
        return _EntryPoint(engine.get_function_address(symbol.decode()))


def _run(entry: Callable[..., int], arguments: tuple[Any, ...]) -> int:
    result = (ctypes.c_int64 * 2)()  # and room for where Numba describes an exception
    entry(result, ctypes.addressof(result) + ctypes.sizeof(ctypes.c_int64), arguments)
    if result[0] == FAILED:
        raise IndexError("Compiled code went beyond an array.")
    return result[0]


def _describe(value: Any) -> str:
    """Spell the types of some arguments."""
    if isinstance(value, tuple):
        return f"({', '.join(map(_describe, value))})"
    if isinstance(value, np.ndarray):
        if not value.flags.c_contiguous:
            raise TypeError("Compiled code takes only C-contiguous arrays.")
        return f"{value.dtype}[{value.ndim}]"
    return "float" if isinstance(value, float | np.floating) else "int"
