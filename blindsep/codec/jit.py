"""Compiles the loops that no matrix product can replace. Import this only when the work starts: numba loads slowly."""

import logging
from collections.abc import Callable
from functools import cache, wraps
from pickle import UnpicklingError
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from blindsep.errors import BlindsepError

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so they can do without reference counts, which would take most of their time.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False}


if numba.config.DISABLE_JIT:  # interpreted, the integers would overflow at other widths
    raise BlindsepError("The codec cannot run with NUMBA_DISABLE_JIT set. Unset it.")


class _Announcer(event.Listener):  # type: ignore[misc]
    """numba tells it of every compilation, and of none that the cache spares."""

    def on_start(self, compilation: Any) -> None:
        if compilation.data["dispatcher"].py_func.__module__.startswith(__package__):
            _announce()

    def on_end(self, compilation: Any) -> None:
        pass


@cache
def _announce() -> None:
    logging.getLogger("blindsep").info("compiling the codec, which takes about 10 s, once after installing")


event.register("numba:compile", _Announcer())


def kernel(function: Function, **options: Any) -> Function:
    """A function that Python calls. numba's cache watches one file only, so a kernel calls nothing outside its own."""
    try:
        compiled = numba.njit(cache=True, **_OPTIONS, **options)(function)
    except RuntimeError:  # no folder can be written, so every run compiles
        compiled = numba.njit(**_OPTIONS, **options)(function)

    @wraps(function)
    def run(*arguments: Any) -> Any:
        try:
            return compiled(*arguments)
        except (EOFError, UnpicklingError):  # a full disk or a power cut has damaged the cache
            compiled.recompile()
            return compiled(*arguments)

    return cast(Function, run)


def rough_kernel(function: Function) -> Function:
    """A kernel whose sums may be taken in any order, and so in vector registers."""
    return kernel(function, fastmath=True)


def part(function: Function) -> Function:
    """A function that only kernels call."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}
    return cast(Function, numba.njit(**_OPTIONS, **options)(function))
