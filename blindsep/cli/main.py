"""The `blindsep` command: finds the subcommand, and turns every ending into an exit status."""

import gc
import importlib
import os
import signal
import sys
from io import TextIOWrapper
from typing import Any

import click

from blindsep.errors import OptionError, explain
from blindsep.io.interrupts import STOP_SIGNALS

COMMANDS = (
    "separate",
    "sync",
    "deconvolve",
    "apply",
    "mix",
    "score",
    "info",
    "ace-encode",
    "ace-decode",
    "ace-train",
    "ace-score",
)
VERBOSE = "blindsep.verbose"


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"blindsep.cli.{cmd_name.replace('-', '_')}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit):
            raise
        except KeyboardInterrupt:
            sys.exit(130)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains as it exits
            sys.exit(141)
        except Exception as error:
            if ctx.meta.get(VERBOSE):
                import traceback

                traceback.print_exc()
            if isinstance(error, OptionError):
                raise click.UsageError(str(error)) from error
            raise click.ClickException(explain(error)) from error


@click.group(
    "blindsep",
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="""\b
Examples:
  blindsep separate mix*.wav
  blindsep deconvolve echo.wav
  blindsep ace-encode talk.wav""",
)
@click.version_option(package_name="blindsep", message="%(prog)s %(version)s")
def commands() -> None:
    """Unmix audio with no training data: separate voices, remove echo, compress."""


def main() -> None:
    # Set before numpy loads, this also spares BLAS the start of a pool of threads that would stay idle.
    for variable in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ[variable] = "1"
    bytes(
        2**24
    )  # once glibc has freed a block this large it reuses smaller ones, which saves up to a tenth of the time
    gc.set_threshold(200_000)  # imports make many objects and no garbage
    for kind in STOP_SIGNALS:
        if signal.getsignal(kind) == signal.SIG_DFL:
            signal.signal(kind, lambda sent, _: sys.exit(128 + sent))  # unwinding removes temporary files
    words = sys.argv[1:]
    if sys.platform == "win32":
        from blindsep.cli.windows import expanded

        words = list(expanded(words))
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper):  # on Windows a redirected one has a code page that lacks most letters
            stream.reconfigure(encoding="utf-8" if sys.platform == "win32" else None, errors="backslashreplace")
    try:
        commands(words, prog_name="blindsep")
    finally:
        gc.freeze()  # spares the exit a last collection
