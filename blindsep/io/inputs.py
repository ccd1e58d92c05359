"""Opens whatever a user names as an input: a file, standard input, a FIFO or a process substitution."""

import errno
import os
import shutil
import stat
import sys
import unicodedata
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


def folded(name: str) -> str:
    """Names that are alike in this are one file on Windows, on macOS and on a memory card."""
    return unicodedata.normalize("NFD", name).casefold()


def place_of(path: PathLike) -> str:
    """The same for all paths that may lead to one file, whether or not that exists yet."""
    return folded(os.path.realpath(path))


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
        code = errno.ENOENT if error.errno == errno.EINVAL else error.errno  # Windows, of a name with * in it
        raise InputError(f"{name_of(path)}: {os.strerror(code or 0)}.") from error
    if file.isatty():
        file.close()
        raise InputError(f"{name_of(path)} is a terminal. Pipe the input in, or name a file.")
    return file


def open_seekable(path: PathLike) -> IO[bytes]:
    """The input as a file that is not empty; a pipe is copied to a temporary one. The caller closes it."""
    file = open_stream(path)
    if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):  # on Windows a pipe claims to be seekable
        with file as pipe, scratch_file() as file:
            shutil.copyfileobj(pipe, file, 2**20)
    if not file.seek(0, os.SEEK_END):
        file.close()
        raise InputError(f"{name_of(path)} is empty.")
    file.seek(0)
    return file
