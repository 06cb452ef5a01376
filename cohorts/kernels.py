"""Compiling loops with numba, with a cache on disk that is never stale and never required."""

import hashlib
import inspect
from collections.abc import Callable, Iterator
from contextlib import suppress
from types import CodeType, FunctionType
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numba.core.caching import FunctionCache
from numba.core.runtime.nrt import rtsys
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F, **options: Any) -> F:
    """Compile a function on first use. It releases the GIL, and divides by zero as NumPy does."""
    options["no_cfunc_wrapper"] = True  # one thing less to compile
    compiled: Any = njit(nogil=True, error_model="numpy", **options)(function)
    with suppress(RuntimeError):  # no folder is writable, so each run compiles for itself
        compiled._cache = _Cache(function)  # type: ignore[no-untyped-call]
    return cast(F, compiled)


def in_place_kernel(function: F) -> F:
    """As `kernel`, for a function that makes no array, and writes into those that it is given.

    It counts no references, so it compiles sooner, and passing arrays to an `inlined` is free.
    """
    return kernel(function, _nrt=False)


def inlined(function: F) -> F:
    """Mark a function that kernels call, and that makes no array. Python can still call it."""
    return register_jitable(_nrt=False, error_model="numpy", forceinline=True)(function)


class _Cache(FunctionCache):
    """numba watches only a kernel's own file, though it compiles in whatever the kernel uses."""

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        fields = [getattr(argument, "fields", ()) for argument in sig]  # of named tuples
        recipe = repr([fields, *_ingredients(self._py_func)])
        numbas = super()._index_key(sig, codegen)  # type: ignore[no-untyped-call]
        return numbas, hashlib.sha256(recipe.encode()).hexdigest()

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """numba would first import its whole compiler, which takes longer than the loading."""
        rtsys.initialize(target_context)
        with suppress(OSError):
            return self._load_overload(sig, target_context)  # type: ignore[no-untyped-call]

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # such as a full disk
            super().save_overload(sig, data)  # type: ignore[no-untyped-call]


def _ingredients(function: FunctionType) -> Iterator[Any]:
    """Yield a function's code and constants, and those of every function that it calls."""
    codes = [function.__code__]
    for code in codes:
        codes += [part for part in code.co_consts if isinstance(part, CodeType)]
        yield code.co_code, code.co_names
        yield [part for part in code.co_consts if not isinstance(part, CodeType)]
        for name in code.co_names:
            value = function.__globals__.get(name)
            value = getattr(value, "py_func", value)
            if inspect.isfunction(value):
                yield from _ingredients(value)
            elif isinstance(value, np.ndarray):
                yield value.tobytes()
            elif isinstance(value, int | float | tuple | np.generic):
                yield value
            elif isinstance(value, type):  # an enumeration or a named tuple
                yield getattr(value, "__members__", getattr(value, "_fields", ""))
