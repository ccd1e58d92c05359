"""Spreads numpy work over the cores, with threads: its heavy calls release the interpreter's lock."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
Progress = Callable[[int, int], None]
"""Is told the work done so far, and the work in all."""

THREADS_VARIABLE = "BLINDSEP_THREADS"
MOST_THREADS = 8  # each holds a block in memory, and more gain little
_WORKER = "blindsep-worker"
_limit: ContextVar[int] = ContextVar("limit", default=MOST_THREADS)


def cores() -> int:
    """The cores that this process may use."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(count, _quota() or count)


@cache
def _quota(root: Path = Path("/sys/fs/cgroup")) -> int | None:
    """A container's share of the cores, under version 2 or 1 of Linux's control groups."""
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):
            allowed, period = map(int, " ".join((root / name).read_text() for name in names).split())
            return -(-allowed // period) if allowed > 0 else None
    return None


@contextmanager
def limited_threads(count: int) -> Iterator[None]:
    """For the work of the calling thread alone, where other jobs run beside it."""
    token = _limit.set(min(count, MOST_THREADS))
    try:
        yield
    finally:
        _limit.reset(token)


def threads() -> int:
    """How many threads `spread` would use here: one inside another `spread`."""
    if threading.current_thread().name.startswith(_WORKER):
        return 1
    asked = os.environ.get(THREADS_VARIABLE, "")
    return max(1, int(asked)) if asked.isdecimal() else min(cores(), _limit.get())


def spread_lazily(work: Callable[[Item], Outcome], items: Iterable[Item], most: int | None = None) -> Iterator[Outcome]:
    """`map` on up to `most` threads. It runs only a little ahead of its reader, so memory stays bounded."""
    count = min(threads(), most or threads())
    if count == 1:
        yield from map(work, items)
        return
    pool = ThreadPoolExecutor(count, _WORKER)
    pending: deque[Future[Outcome]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def spread(work: Callable[[Item], Outcome], items: Iterable[Item]) -> list[Outcome]:
    """A lone item stays on this thread, so that its own parts can have the cores."""
    items = list(items)
    return list(spread_lazily(work, items, len(items)))


def slices(count: int, size: int) -> list[slice]:
    """Cuts `range(count)` into equal parts of at most `size`.

    Cut by size and never by the number of cores, so that results are the same on every machine.
    """
    parts = max(1, -(-count // size))
    return [slice(*ends) for ends in pairwise(count * part // parts for part in range(parts + 1))]
