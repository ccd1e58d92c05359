"""Runs one job on many recordings, so that no failure stops the rest."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from blindsep.dsp.parallel import cores
from blindsep.errors import OptionError
from blindsep.io.inputs import is_standard_stream, is_stream, name_of, place_of
from blindsep.jobs.checks import check_range
from blindsep.jobs.task import Outcome, Task, attempt
from blindsep.limits import MAX_JOBS


def run_batch(tasks: Sequence[Task], jobs: int | None = None, scheduler: str | None = None) -> Iterator[Outcome]:
    """Outcomes in the order in which the tasks finish."""
    check_range("--jobs", jobs, 1, MAX_JOBS)
    tasks = _without_results(tasks)
    _check_apart(tasks)
    if scheduler:
        from blindsep.jobs.cluster import run_on_cluster

        return run_on_cluster(tasks, scheduler)
    if jobs == 1:
        return map(attempt, tasks)
    from blindsep.jobs.workers import run_on_workers

    return run_on_workers(tasks, min(jobs or cores(), len(tasks)))


def _without_results(tasks: Sequence[Task]) -> list[Task]:
    """A glob that is run again, to resume, also finds the results of its other inputs."""
    resumed = [task for task in tasks if task.output.skip_existing and task.output.path]
    results = {place_of(task.output.path or "") for task in resumed if not _is_in_place(task)}
    return [task for task in tasks if place_of(task.name) not in results]


def _is_in_place(task: Task) -> bool:
    return place_of(task.name) == place_of(task.output.path or "")


def _check_apart(tasks: Sequence[Task]) -> None:
    """No two tasks may share an output, and none may replace another's input."""
    inputs = {place_of(task.name) for task in tasks}
    owners: dict[str, Task] = {}
    for task in tasks:
        if is_standard_stream(task.name):
            raise OptionError("Standard input cannot be one recording among several.")
        for path in filter(None, (task.output.path, *task.output.extras)):
            if is_stream(path):
                raise OptionError("Several recordings cannot share one stream. Give -o a folder.")
            place = place_of(path)
            if (owner := owners.setdefault(place, task)) is not task:
                raise OptionError(
                    f"{name_of(owner.name)} and {name_of(task.name)} would both be written to {name_of(path)}. "
                    "Rename one, or run them apart."
                )
            if task.output.force and place in inputs and not Path(path).is_dir():
                raise OptionError(f"{name_of(path)} is an input, which is never overwritten. Leave it out, or use -o.")
