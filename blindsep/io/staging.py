"""Safe writes: files are made under temporary names, and take their real ones together when all are whole."""

import errno
import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from types import TracebackType
from typing import IO, Self

from blindsep.dsp.scratch import no_room, scratch_file
from blindsep.errors import OutputError
from blindsep.io.inputs import PathLike, is_standard_stream, is_stream, name_of, place_of
from blindsep.io.interrupts import uninterrupted
from blindsep.io.locks import locked, nearest_existing, temporary_file, temporary_name


@contextmanager
def writing_to(path: PathLike) -> Iterator[None]:
    """Names the output and the system's reason in any failure to write it."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        if sys.platform == "win32" and error.errno == errno.EINVAL and is_stream(path):  # its word for a closed pipe
            raise BrokenPipeError from error
        name = "standard output" if is_standard_stream(path) else name_of(path)
        raise OutputError(f"Cannot write {name}: {error.strerror}.") from error


def open_output_stream(path: PathLike) -> IO[bytes]:
    if is_standard_stream(path):
        return open(sys.stdout.fileno(), "wb", closefd=False)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return Path(path).open("wb")


def check_writable(paths: Iterable[PathLike], inputs: Sequence[PathLike], force: bool) -> None:
    """Refuses, before the work starts, an output that may not or cannot be written."""
    for path in paths:
        with writing_to(path):
            if is_standard_stream(path) and sys.stdout.isatty():
                raise OutputError("Standard output is a terminal. Pipe it into a program, or name a file with -o.")
            if is_stream(path):
                continue
            if Path(path).is_dir():
                raise OutputError(f"{name_of(path)} is a folder. Name a file.")
            if Path(path).exists():
                check_no_input([path], inputs)
                if not force:
                    raise OutputError(f"{name_of(path)} exists. Use -f to replace it, or choose another output.")
                if sys.platform == "win32":
                    _check_replaceable(Path(path))
            folder = nearest_existing(Path(path).resolve().parent)
            if not folder.is_dir():
                raise OutputError(f"Cannot write {name_of(path)}: {name_of(folder.name)} is a file, not a folder.")
            if not os.access(folder, os.W_OK | os.X_OK):
                raise OutputError(f"Cannot write {name_of(path)}: the folder is read-only.")


def check_no_input(paths: Iterable[PathLike], inputs: Sequence[PathLike]) -> None:
    for path in paths:
        if not is_stream(path) and any(_same_file(path, other) for other in inputs):
            raise OutputError(f"{name_of(path)} is an input, which is never overwritten. Choose another output.")


def _check_replaceable(path: Path) -> None:
    """Windows replaces no file that is read-only or open, and half of a result must not be published."""
    if not os.access(path, os.W_OK):
        raise OutputError(f"Cannot replace {name_of(path)}: it is read-only.")
    try:
        path.rename(path)
    except PermissionError as error:
        raise OutputError(f"Cannot replace {name_of(path)}. Is it open in another program?") from error


def _same_file(output: PathLike, source: PathLike) -> bool:
    with suppress(OSError, ValueError):
        found = os.fstat(sys.stdin.fileno()) if is_standard_stream(source) else Path(source).stat()
        return os.path.samestat(Path(output).stat(), found)
    return False


class Staging:
    """A `with` block that publishes every file opened in it if it ends well, and otherwise leaves nothing behind.

    `recheck` runs just before, with the first file's folder locked. Then the `stale` files make way for the new.
    """

    def __init__(self, recheck: Callable[[], None]) -> None:
        self._recheck, self._cleanup = recheck, ExitStack()
        self.stale: Callable[[], Iterable[Path]] = list
        self._files: dict[Path, tuple[Path, IO[bytes]]] = {}
        self.removed: list[Path] = []
        self._streams: list[tuple[PathLike, IO[bytes]]] = []

    def open(self, path: PathLike) -> IO[bytes]:
        """A seekable file that stands in for `path`."""
        if is_stream(path):
            with scratch_file() as file:
                self._streams.append((path, file))
        else:
            final = Path(path).resolve()
            if place_of(final) in map(place_of, self._files):
                raise OutputError(f"Two outputs would both be {name_of(path)}.")
            with writing_to(path), uninterrupted():
                temporary = self._cleanup.enter_context(temporary_file(nearest_existing(final.parent)))
                file = temporary.open("r+b")
                if final.exists():
                    with suppress(OSError):  # some file systems keep no modes
                        shutil.copymode(final, temporary)
            self._files[final] = temporary, file
        self._cleanup.callback(_abandon, file)
        return file

    def filling(self, path: PathLike) -> AbstractContextManager[None]:
        """Names the place that is at fault in any failure to fill the file that stands in for `path`."""
        return no_room() if is_stream(path) else writing_to(path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: object, trace: TracebackType | None) -> None:
        try:
            if kind is None:
                self._publish()
        finally:
            with uninterrupted():
                self._cleanup.close()

    def _publish(self) -> None:
        for final, (_, file) in self._files.items():
            with writing_to(final.name):
                file.flush()
                os.fsync(file.fileno())  # or a power cut could leave an empty file in the place of the older one
                file.close()
        for path, file in self._streams:
            with writing_to(path), open_output_stream(path) as stream:
                file.seek(0)
                shutil.copyfileobj(file, stream, 2**20)
        if self._files:
            first = next(iter(self._files))
            with writing_to(first.name), locked(first.parent), uninterrupted():
                self._recheck()
                self.removed = [path for path in self.stale() if path.resolve() not in self._files]
                for folder in dict.fromkeys(final.parent for final in self._files):
                    self._move_into(folder)
                for path in self.removed:
                    path.unlink(missing_ok=True)

    def _move_into(self, folder: Path) -> None:
        """A new folder of several files is filled under another name first, so that it too appears whole."""
        moves = {final.name: temporary for final, (temporary, _) in self._files.items() if final.parent == folder}
        landing = folder if folder.exists() or len(moves) == 1 else temporary_name(folder.parent)
        landing.mkdir(parents=True, exist_ok=True)
        if landing != folder:
            self._cleanup.callback(shutil.rmtree, landing, ignore_errors=True)
        for name, temporary in moves.items():
            temporary.replace(landing / name)
        if landing != folder:
            landing.rename(folder)


def _abandon(file: IO[bytes]) -> None:
    with suppress(OSError):  # its buffer may still hold what a full disk refused
        file.close()
