"""Compiles the loops that no matrix product can replace. Import this only when the work starts: numba loads slowly."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pickle import UnpicklingError
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache, NullCache

from blindsep.errors import BlindsepError

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so they can do without reference counts, which would take most of their time.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}

if numba.config.DISABLE_JIT:  # interpreted, the integers would overflow at other widths
    raise BlindsepError("The codec cannot run with NUMBA_DISABLE_JIT set. Unset it.")


class _Cache(FunctionCache):  # type: ignore[misc]
    """numba's own sets up the whole compiler before it looks, which takes longer than coding a minute of speech."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(OSError):
            try:
                if compiled := self._load_overload(signature, context):
                    return compiled
            except (EOFError, UnpicklingError):  # a full disk or a power cut has damaged it
                self.flush()
        return _announce("Later runs skip this")

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            super().save_overload(signature, compiled)
        except OSError as error:
            _announce(f"Saving it failed: {error.strerror}")


class _NoCache(NullCache):  # type: ignore[misc]
    def load_overload(self, signature: Any, context: Any) -> None:
        _announce("Every run will, until NUMBA_CACHE_DIR names a folder that can be written")


@cache
def _announce(outlook: str) -> None:
    logging.getLogger("blindsep").info("compiling the codec, which takes some seconds. %s", outlook)


def kernel(function: Function, **options: Any) -> Function:
    """A function that Python calls. numba's cache watches one file only, so a kernel calls nothing outside its own."""
    compiled = numba.njit(**_OPTIONS, **options)(function)
    try:
        compiled._cache = _Cache(function)
    except RuntimeError:  # neither the package's folder nor the user's cache can be written
        compiled._cache = _NoCache()
    return cast(Function, compiled)


def fastmath_kernel(function: Function) -> Function:
    """A kernel whose sums may be taken in any order, and so in vector registers."""
    return kernel(function, fastmath=True)


def inlined(function: Function) -> Function:
    """A function that only kernels call."""
    return cast(Function, numba.njit(**_OPTIONS, no_cpython_wrapper=True, forceinline=True)(function))
