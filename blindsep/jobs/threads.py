"""Holds BLAS to one thread while any job runs: its threads fight with ours, and make results depend on the machine."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

# The limit belongs to the process, so the first of overlapping jobs sets it and the last one lifts it.
_lock, _limit, _running = threading.Lock(), ExitStack(), 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    global _running
    if os.environ.get("OPENBLAS_NUM_THREADS") == "1":  # as on the command line, which saves the import
        yield
        return
    with _lock:
        if not _running:
            _limit.enter_context(_thread_pools("scipy.linalg" in sys.modules).limit(limits=1, user_api="blas"))
        _running += 1
    try:
        yield
    finally:
        with _lock:
            _running -= 1
            if not _running:
                _limit.close()


@cache
def _thread_pools(with_scipy: bool) -> Any:
    """The search takes milliseconds, and needs repeating only once scipy has loaded a BLAS of its own."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
