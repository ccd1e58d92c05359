"""The options that commands share, declared once. Their values reach a command as one `Shared`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import wraps
from typing import Any

import click

from blindsep.cli.main import VERBOSE
from blindsep.limits import MAX_CHANNELS
from blindsep.words import FileName

Command = Callable[..., None]


class _Path(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> FileName:
        return FileName(value)


# No checks here: the jobs make them, with the same words for the Python API. The type gives shell completion.
PATH = _Path(readable=False, allow_dash=True)


@dataclass(frozen=True)
class Shared:
    inputs: tuple[str, ...] = ()
    output: str | None = None
    force: bool = False
    format: str | None = None
    save_model: str | None = None
    report: str | None = None
    turns: str | None = None
    from_list: str | None = None
    jobs: int | None = None
    skip_existing: bool = False
    scheduler: str | None = None
    json: bool = False
    quiet: bool = False
    verbose: bool = False


from_list_option = click.option(
    "--from-list", type=PATH, metavar="FILE", help="Read more inputs from a file, one to a line."
)
_OPTIONS = {
    "output": [
        click.option("-o", "--output", type=PATH, metavar="PATH", help="A folder, a file, or - for standard output."),
        click.option("-f", "--force", is_flag=True, help="Replace earlier outputs."),
    ],
    "format": [
        click.option(
            "--format",
            type=click.Choice(["pcm16", "pcm24", "pcm32", "float"]),
            metavar="FORMAT",
            help="pcm16, pcm24, pcm32 or float. [default: the input's]",
        )
    ],
    "save_model": [click.option("--save-model", type=PATH, metavar="FILE", help="Keep what was learnt, for `apply`.")],
    "report": [click.option("--report", type=PATH, metavar="FILE", help="Write an HTML page about the result.")],
    "turns": [
        click.option("--turns", type=PATH, metavar="FILE", help="Write who spoke when: .rttm, or .txt for Audacity.")
    ],
    "batch": [
        from_list_option,
        click.option("--jobs", type=int, metavar="N", help="Recordings at a time. [default: the cores]"),
        click.option("--skip-existing", is_flag=True, help="Pass over recordings whose result is up to date."),
        click.option("--scheduler", metavar="ADDRESS", help="Run the batch on a dask cluster."),
    ],
    "messages": [
        click.option("--json", is_flag=True, help="Print the findings as JSON."),
        click.option("-q", "--quiet", is_flag=True, help="Print only errors and results."),
        click.option("-v", "--verbose", is_flag=True, help="Print the evidence, and tracebacks."),
    ],
}

each_option = click.option("--each", is_flag=True, help="Each file or folder is a recording of its own.")
suppress_option = click.option(
    "--suppress",
    type=float,
    metavar="DB",
    help="Lower what the filter leaves by at most this. [default: to the room's tone]",
)
denoise_option = click.option("--denoise", is_flag=True, help="Remove steady noise and mains hum too.")
nonlinearity_option = click.option(
    "--nonlinearity", metavar="NAME", help="For infomax: logistic[:P,R], tanh[:R], exponential[:R], extended."
)
live_option = click.option("--live", is_flag=True, help="Give sound at once, without waiting for the end.")


def shared_options(*groups: str, inputs: str = "INPUT...") -> Callable[[Command], Command]:
    """The innermost decorator of a command: adds the inputs, the named groups of options, and those for messages."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def gather(**values: Any) -> None:
            given = {field.name: values.pop(field.name) for field in fields(Shared) if field.name in values}
            click.get_current_context().meta[VERBOSE] = given["verbose"]
            if given.get("from_list"):
                from blindsep.io.text import read_list

                given["inputs"] += tuple(map(FileName, read_list(given["from_list"])))
            if not given["inputs"]:
                raise click.UsageError("Name at least one input.")
            command(Shared(**given), **values)

        decorated: Command = gather
        for option in reversed([option for group in (*groups, "messages") for option in _OPTIONS[group]]):
            decorated = option(decorated)
        return click.argument("inputs", nargs=-1, type=PATH, metavar=inputs)(decorated)

    return decorate


class Parsed(click.ParamType):  # type: ignore[type-arg]
    """Text that a function turns into a value, raising ValueError if it cannot."""

    def __init__(self, name: str, parse: Callable[[str], object], example: str) -> None:
        self.name, self._parse, self._example = name, parse, example

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> object:
        try:
            return self._parse(value)
        except ValueError:
            self.fail(f"{value!r} is not {self.name}, such as {self._example}.", param, ctx)


def _span(text: str) -> tuple[float, float]:
    start, end = text.split(":")
    return float(start or 0), float(end or "inf")


SPAN = Parsed("START:END", _span, "30:90")


def _channel_numbers(text: str) -> list[int]:
    """Numbers and ranges. One that is too high is cut short, and still too high."""
    ranges = [[min(int(end), MAX_CHANNELS + 1) for end in word.split("-", 1)] for word in text.split(",")]
    if any(ends[0] > ends[-1] for ends in ranges):
        raise ValueError(text)
    return [number for ends in ranges for number in range(ends[0], ends[-1] + 1)]


channels_option = click.option(
    "--channels",
    type=Parsed("LIST", _channel_numbers, "1,3-5"),
    help="Use only these channels, such as 1,3-5.",
)


def method_option(methods: Sequence[str], remark: str = "") -> Callable[[Command], Command]:
    """The first is the default."""
    words = f"{', '.join(methods[:-1])} or {methods[-1]}{remark}. [default: {methods[0]}]"
    return click.option("--method", type=click.Choice(methods), default=methods[0], metavar="METHOD", help=words)
