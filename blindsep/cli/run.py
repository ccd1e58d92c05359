"""Runs a command's job on one recording or on many, and tells the user how it went."""

import json
import os
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import click

from blindsep.cli.options import Shared
from blindsep.cli.progress import over_the_bar, progress_bar
from blindsep.errors import BlindsepError
from blindsep.io.destination import is_folder
from blindsep.io.inputs import STANDARD_STREAM, is_stream, name_of
from blindsep.io.staging import check_no_input, writing_to
from blindsep.jobs.batch import run_batch
from blindsep.jobs.result import STANDARD_OUTPUT, Output, Result
from blindsep.jobs.task import Outcome, Task, failure, perform
from blindsep.words import FileName

Job = Callable[..., Result]
"""Takes its input and an `Output` first, and options by keyword."""
MOST_FAILURES_NAMED = 20


def run_together(shared: Shared, job: Job, default_output: str | None, **options: Any) -> None:
    """For a command whose inputs are one recording."""
    piped = default_output is not None and STANDARD_STREAM in shared.inputs
    path = shared.output or (STANDARD_STREAM if piped else default_output)
    _run_tasks(shared, [Task(shared.inputs[0], partial(job, shared.inputs, **options), _output(shared, path))])


def run_each(shared: Shared, job: Job, ending: str | None, **options: Any) -> None:
    """For a command whose inputs are recordings of their own. Each result is NAME + ending, beside its input."""

    def place(source: str) -> str | None:
        if shared.output and not is_folder(shared.output):
            if len(shared.inputs) > 1:
                raise click.UsageError("Several inputs need -o to be a folder.")
            return shared.output
        if ending is None:
            return None
        if not shared.output and is_stream(source):
            return STANDARD_STREAM
        return str(Path(shared.output or Path(source).parent, Path(source).stem + ending))

    _run_tasks(
        shared, [_task_for(shared, source, partial(job, source, **options), place(source)) for source in shared.inputs]
    )


def run_recordings(shared: Shared, job: Job, each: bool, default_folder: str, **options: Any) -> None:
    """For a command that fills a folder from one recording or, with --each, a folder for every input."""
    if not each:
        run_together(shared, job, default_folder, **options)
        return
    folder = shared.output or default_folder
    if not is_folder(folder):
        raise click.UsageError("--each needs -o to be a folder.")
    places = [(source, f"{Path(folder, _recording_name(source))}/") for source in shared.inputs]
    _run_tasks(shared, [_task_for(shared, source, partial(job, source, **options), place) for source, place in places])


def _task_for(shared: Shared, source: str, job: Callable[[Output], Result], path: str | None) -> Task:
    output = _output(shared, path)
    if len(shared.inputs) > 1:
        model, report, turns = (
            given and own_file(source, given) for given in (shared.save_model, shared.report, shared.turns)
        )
        output = replace(output, model=model, report=report, turns=turns)
    return Task(source, job, output)


def own_file(source: str, path: str) -> Path:
    """Among several recordings, each one's further files get its name in front: take1.report.html."""
    return Path(path).with_name(f"{_recording_name(source)}.{Path(path).name}")


def _recording_name(source: str) -> str:
    return Path(source).resolve().name if Path(source).is_dir() else Path(source).stem


def _output(shared: Shared, path: str | None) -> Output:
    if shared.json and any(
        place in STANDARD_OUTPUT for place in (path, shared.save_model, shared.report, shared.turns)
    ):
        raise click.UsageError("--json and another output both need standard output. Name a file for that one.")
    return Output(
        path and FileName(path),
        force=shared.force,
        format=shared.format,
        model=shared.save_model,
        report=shared.report,
        skip_existing=shared.skip_existing,
        turns=shared.turns,
    )


def _run_tasks(shared: Shared, tasks: Sequence[Task]) -> None:
    if shared.from_list:  # the list is an input too, which the jobs do not know of
        places = (place for task in tasks for place in (task.output.path, *task.output.extras))
        check_no_input(filter(None, places), [shared.from_list])
    if len(tasks) == 1 and not shared.scheduler:
        _run_one(shared, tasks[0])
    else:
        _run_many(shared, tasks)


def _run_one(shared: Shared, task: Task) -> None:
    try:
        with progress_bar(shared.quiet, "{percentage:3.0f}%|{bar}| {remaining} left") as progress:
            outcome = perform(replace(task, output=replace(task.output, progress=progress)))
    except BlindsepError as error:
        if shared.json:
            click.echo(_as_json(failure(task, str(error))))
        raise
    _tell(shared, outcome, "")


def _run_many(shared: Shared, tasks: Sequence[Task]) -> None:
    counts, failed = Counter[str](), []
    with progress_bar(shared.quiet, "{n}/{total}|{bar}| {remaining} left") as progress:
        for outcome in run_batch(tasks, shared.jobs, shared.scheduler):
            _tell(shared, outcome, f"{name_of(outcome.name)}: ")
            counts[outcome.status] += 1
            failed += [name_of(outcome.name)] * (outcome.status == "failed")
            if progress:
                progress(counts.total(), len(tasks))
    if failed or not shared.quiet:
        tally = ", ".join(f"{counts[status]} {status}" for status in ("done", "skipped", "failed") if counts[status])
        named = ", ".join(failed[:MOST_FAILURES_NAMED]) + ", ..." * (len(failed) > MOST_FAILURES_NAMED)
        _say(f"{tally}: {named}" if failed else tally)
    if failed:
        sys.exit(1)


def _tell(shared: Shared, outcome: Outcome, prefix: str) -> None:
    result = outcome.result
    with writing_to(STANDARD_STREAM):
        if shared.json:
            click.echo(_as_json(outcome))
        elif result.table:
            click.echo(result.table)
    if outcome.status == "failed":
        _say(f"Error: {'' if name_of(outcome.name) in result.summary else prefix}{result.summary}")
    elif not shared.quiet:
        lines = [*result.summary.splitlines(), *(f"note: {note}" for note in result.notes)]
        if shared.verbose:
            lines += [f"  {key}: {len(value) if key == 'turns' else value}" for key, value in result.evidence.items()]
        if files := [path for path in result.written if path != STANDARD_STREAM]:
            lines.append(f"wrote {_listed(files)} ({outcome.seconds:.1f} s)")
        for line in lines:
            _say(prefix + line)


def _as_json(outcome: Outcome) -> str:
    result = outcome.result
    words = {"error" if outcome.status == "failed" else "summary": result.summary}
    facts = {**result.evidence, "notes": result.notes, "outputs": result.written}
    return json.dumps(
        {"input": outcome.name, "status": outcome.status, **words, **facts}, default=lambda value: value.tolist()
    )


def _listed(paths: Sequence[str]) -> str:
    """A folder is named once: separated/source1.wav, source2.wav."""
    folders = [os.path.dirname(path) for path in paths]  # noqa: PTH120
    shown = (
        Path(path).name if index and folders[index] == folders[index - 1] else path for index, path in enumerate(paths)
    )
    return ", ".join(map(name_of, shown))


def _say(line: str) -> None:
    click.echo(over_the_bar() + line, err=True)
