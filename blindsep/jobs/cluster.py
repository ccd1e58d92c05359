"""A batch on a dask.distributed cluster whose workers see the same files under the same paths.

A worker's threads may serve several users at once, so a task changes nothing that belongs to the process.
"""

import logging
import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from blindsep.dsp.parallel import limited_threads
from blindsep.errors import BlindsepError, explain, require_extra
from blindsep.jobs.result import Result
from blindsep.jobs.task import Outcome, Task, attempt, failure
from blindsep.words import FileName

PATIENCE_S = 10
"""For the scheduler to answer, and for a worker to be there."""


def attempt_on_worker(task: Task, is_new: bool) -> Outcome:
    """`is_new` says that the result was not there at the start."""
    with limited_threads(1):  # dask runs a task on each core already
        outcome = attempt(replace(task, output=replace(task.output, skip_existing=True)) if is_new else task)
    if is_new and outcome.status == "skipped":  # a worker can die between writing a result and reporting it
        return Outcome(task.name, "done", Result("written by another worker, whose findings were lost"))
    return outcome


def run_on_cluster(tasks: Sequence[Task], address: str) -> Iterator[Outcome]:
    """The scheduler gives the tasks of a dead worker to the others."""
    distributed = require_extra("distributed", "cluster", "--scheduler")
    for name in ("distributed", "distributed.client", "tornado", "asyncio"):
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    try:
        client = distributed.Client(address, timeout=PATIENCE_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise BlindsepError(f"No dask scheduler answers at {address}. Start one with: dask scheduler") from error
    with client:
        owners, finished = {}, SimpleQueue[Any]()
        for task in tasks:
            is_new = task.output.path is not None and not Path(task.output.path).exists()
            owners[future := client.submit(attempt_on_worker, _with_whole_paths(task), is_new, pure=False)] = task
            future.add_done_callback(finished.put)
        while owners:
            future = _next_finished(finished, client, address)
            task = owners.pop(future)
            try:
                yield _as_typed(future.result(), task)
            except Exception as error:
                _count_workers(client, address)
                yield failure(task, explain(error))


def _next_finished(finished: SimpleQueue[Any], client: Any, address: str) -> Any:
    deadline = time.monotonic() + PATIENCE_S
    while time.monotonic() < deadline:
        try:
            return finished.get(timeout=1)
        except Empty:
            if _count_workers(client, address):
                deadline = time.monotonic() + PATIENCE_S
    raise BlindsepError(f"The scheduler at {address} has no workers. Start one with: dask worker {address}")


def _count_workers(client: Any, address: str) -> int:
    try:
        return len(client.sync(client.scheduler.ncores, callback_timeout=PATIENCE_S))
    except Exception as error:  # dask raises many kinds once the connection has gone
        raise BlindsepError(f"The scheduler at {address} has stopped. --skip-existing resumes the batch.") from error


def _with_whole_paths(task: Task) -> Task:
    def whole(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(whole, value))
        return os.path.join(Path.cwd(), value) if isinstance(value, FileName | os.PathLike) else value  # noqa: PTH118

    job = task.job
    if isinstance(job, partial):
        job = partial(job.func, *map(whole, job.args), **{key: whole(value) for key, value in job.keywords.items()})
    output = replace(
        task.output, **{field.name: whole(getattr(task.output, field.name)) for field in fields(task.output)}
    )
    return Task(task.name, job, output)


def _as_typed(outcome: Outcome, task: Task) -> Outcome:
    """Names files as the user did."""
    here, result = f"{Path.cwd()}{os.sep}", outcome.result
    if Path(task.output.path or "").is_absolute():
        return outcome
    written, notes = ((text.replace(here, "") for text in texts) for texts in (result.written, result.notes))
    summary = result.summary.replace(here, "")
    return replace(outcome, result=replace(result, summary=summary, written=tuple(written), notes=tuple(notes)))
