"""Temporary files, and signals that are kept in one."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import IO, Any

import numpy as np

from blindsep.dsp.arrays import Real
from blindsep.dsp.shared_file import SharedFile
from blindsep.dsp.signal import Samples, Signal
from blindsep.errors import OutputError

MOST_VALUES_IN_MEMORY = 2**23  # so a short job needs no disk


@contextmanager
def scratch_file() -> Iterator[IO[bytes]]:
    """A nameless file to fill inside the block. It stays open afterwards, and vanishes with its last user."""
    import tempfile

    with no_room():
        file = tempfile.TemporaryFile()  # noqa: SIM115
        yield file
        file.flush()


@contextmanager
def no_room() -> Iterator[None]:
    """Blames the folder for temporary files for any failure to write."""
    try:
        yield
    except OSError as error:
        raise OutputError(f"No room for a temporary file: {error.strerror}. Set TMPDIR to another folder.") from error


class Spool(Signal):
    """Blocks that were computed in order, kept so that they can be read in any order and more than once.

    It is cut or padded to `length`, and has the precision of the first block.
    """

    def __init__(self, blocks: Iterable[Real], rate: int, channels: int, length: int) -> None:
        self.rate, self.channels, self.length = rate, channels, length
        self._type: np.dtype[Any] = np.dtype(np.float32)
        with scratch_file() if channels * length > MOST_VALUES_IN_MEMORY else _in_memory() as file:
            for block in blocks:
                self._type = self._type if file.tell() else block.dtype
                file.write(np.ascontiguousarray(block.T, self._type).data)
        self._bytes = SharedFile(file)

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process gets the samples themselves: the file has no name."""
        return Samples, (self.whole(), self.rate)

    def _within(self, start: int, stop: int) -> Real:
        size = self.channels * self._type.itemsize
        data = self._bytes.read(start * size, (stop - start) * size)
        return np.frombuffer(data, self._type).reshape(-1, self.channels).T


@contextmanager
def _in_memory() -> Iterator[IO[bytes]]:
    yield BytesIO()
