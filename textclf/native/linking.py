"""Optimise a program once, as a whole. This leans on Numba's internals.

Left alone, Numba optimises each function and makes machine code of it, and does both again within
every function that calls it. That takes most of the time, and only the last result is used.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import binding
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target


class _Unoptimised(JITCodeLibrary):
    """A function's intermediate representation, linked with that of all that it calls."""

    def _optimize_functions(self, ll_module: Any) -> None:
        """Only tidy up, so that there is less to copy."""
        ll_module.data_layout = self._codegen._data_layout
        passes = binding.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
        passes.run(ll_module, self._codegen._pass_builder())

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


@contextmanager
def deferring_machine_code() -> Iterator[None]:
    """Have Numba stop at the intermediate representation of what it compiles within the block."""
    with global_compiler_lock:
        codegen = cpu_target.target_context.codegen()
        codegen._library_class, codegen.set_env = _Unoptimised, lambda *_: None
        try:
            yield
        finally:
            del codegen._library_class, codegen.set_env


def object_code(library: Any, symbol: str) -> bytes:
    """Optimise what was compiled in that block, and return an object file with one entry point."""
    module, codegen = library._final_module.clone(), library.codegen
    for function in module.functions:
        if not (function.is_declaration or function.name == symbol):
            function.linkage = binding.Linkage.internal
    with global_compiler_lock:
        passes, builder = codegen._module_pass_manager()
        passes.run(module, builder)
        return codegen._tm.emit_object(module)
