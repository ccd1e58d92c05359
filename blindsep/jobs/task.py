"""One recording's job in a batch, and how it went."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from blindsep.errors import UpToDateError, explain
from blindsep.jobs.result import Output, Result


@dataclass(frozen=True)
class Task:
    name: str
    """The input that stands for this recording in messages."""
    job: Callable[[Output], Result]
    """A job with its inputs and options bound by `functools.partial`, so that it can be sent to another process."""
    output: Output


@dataclass(frozen=True)
class Outcome:
    name: str
    status: str
    """done, skipped or failed"""
    result: Result
    """Without its audio. The summary of a failure is its cause."""
    seconds: float = 0.0


def perform(task: Task) -> Outcome:
    start = time.perf_counter()
    try:
        result = replace(task.job(task.output), signal=None, fit=None)
    except UpToDateError as reason:
        return Outcome(task.name, "skipped", Result(f"skipped: {reason}"))
    return Outcome(task.name, "done", result, time.perf_counter() - start)


def attempt(task: Task) -> Outcome:
    """`perform`, with any failure as its outcome."""
    try:
        return perform(task)
    except Exception as error:
        return failure(task, explain(error))


def failure(task: Task, cause: str) -> Outcome:
    return Outcome(task.name, "failed", Result(cause))
