"""Advisory locks between runs that write into one folder. Windows has none, and spares a file that is open."""

import errno
import os
import sys
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from socket import gethostname

PATIENCE_S = 1.0
"""Publishing takes milliseconds. A lock that is held for longer is another program's, such as a script's `flock`."""
IDLE_S = 600
"""On Windows, a temporary file that is closed and this old is not just about to be renamed."""
_PREFIX = f".blindsep-{zlib.crc32(os.fsencode(gethostname())):08x}"


def _lock(descriptor: int, patience_s: float = 0) -> bool:
    if sys.platform == "win32":
        return False
    import fcntl

    deadline = time.monotonic() + patience_s
    while True:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() >= deadline:
                return False
            time.sleep(0.002)
        except OSError:
            return False
        else:
            return True


def nearest_existing(folder: Path) -> Path:
    for place in (folder, *folder.parents):
        if place.exists():
            return place
    raise FileNotFoundError(errno.ENOENT, "there is no such drive")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keeps two runs from publishing into one folder at once."""
    with ExitStack() as held:
        with suppress(OSError):
            place = None
            while place != (place := nearest_existing(folder)):  # the run that we waited for may have made it
                descriptor = os.open(place, os.O_RDONLY)
                held.callback(os.close, descriptor)
                _lock(descriptor, PATIENCE_S)
        yield


def temporary_name(folder: Path) -> Path:
    return folder / f"{_PREFIX}{os.urandom(6).hex()}.part"


@contextmanager
def temporary_file(folder: Path) -> Iterator[Path]:
    """A new, empty file. It is locked as long as the block lasts, and then removed if it has not been renamed."""
    _clear_abandoned(folder)
    with ExitStack() as held:
        while True:
            path = temporary_name(folder)
            held.callback(path.unlink, missing_ok=True)
            file = held.enter_context(path.open("xb"))
            if not _lock(file.fileno(), PATIENCE_S):
                file.close()  # Windows renames no file that is open
            if path.exists():  # or another run cleared it before it was locked
                break
        yield path


@cache
def _clear_abandoned(folder: Path) -> None:
    """Removes what killed runs left. Only this machine's: a network's file system may not share its locks."""
    for path in folder.glob(f"{_PREFIX}*.part"):
        with suppress(OSError):
            if sys.platform == "win32":
                if time.time() - path.stat().st_mtime > IDLE_S:
                    path.unlink()
            else:
                with path.open("rb") as file:
                    if _lock(file.fileno()):
                        path.unlink()
