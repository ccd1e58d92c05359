"""Opens whatever a user names as an input: a file, standard input, a FIFO or a process substitution."""

import os
import shutil
import sys
from pathlib import Path
from typing import IO

from blindsep.dsp.scratch import scratch_file
from blindsep.errors import InputError

PathLike = str | os.PathLike[str]
STANDARD_STREAM = "-"


def is_standard_stream(path: PathLike) -> bool:
    return os.fspath(path) == STANDARD_STREAM


def is_stream(path: PathLike) -> bool:
    """A standard stream, an open descriptor, a FIFO or a device: read only once, and written to but never replaced."""
    if is_standard_stream(path) or os.fspath(path).startswith(("/dev/std", "/dev/fd/", "/proc/self/fd/")):
        return True
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)  # noqa: PTH110, PTH112, PTH113


def name_of(path: PathLike) -> str:
    """The input as a message names it: on one line, with nothing in it that a terminal would obey."""
    if is_standard_stream(path):
        return "standard input"
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in os.fspath(path))


def open_stream(path: PathLike) -> IO[bytes]:
    """The input's bytes as they come. The caller closes it."""
    try:
        file = open(sys.stdin.fileno(), "rb", closefd=False) if is_standard_stream(path) else Path(path).open("rb")  # noqa: SIM115
    except OSError as error:
        raise InputError(f"{name_of(path)}: {error.strerror}.") from error
    if file.isatty():
        file.close()
        raise InputError(f"{name_of(path)} is a terminal. Pipe the input in, or name a file.")
    return file


def open_seekable(path: PathLike) -> IO[bytes]:
    """The input as a file that is not empty; a pipe is copied to a temporary one. The caller closes it."""
    file = open_stream(path)
    if not file.seekable():
        with file as pipe, scratch_file() as file:
            shutil.copyfileobj(pipe, file, 2**20)
    if not file.seek(0, os.SEEK_END):
        file.close()
        raise InputError(f"{name_of(path)} is empty.")
    file.seek(0)
    return file
