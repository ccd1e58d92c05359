"""A file under a signal, which threads and forked processes read side by side."""

import os
import threading
import weakref
from io import BytesIO
from typing import IO

_MOST_AT_ONCE = 2**30  # one call reads less than 2 GiB


class SharedFile:
    """It takes over the file."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._lock = file, threading.Lock()
        weakref.finalize(self, file.close)

    def read(self, offset: int, count: int) -> bytes:
        """Forked processes share a file's position, so where there is fork, reading does not use it."""
        if hasattr(os, "pread") and not isinstance(self._file, BytesIO):
            starts = range(0, count, _MOST_AT_ONCE)
            return b"".join(os.pread(self._file.fileno(), min(_MOST_AT_ONCE, count - at), offset + at) for at in starts)
        with self._lock:
            self._file.seek(offset)
            return self._file.read(count)
