"""What FFmpeg does not tell of an Ogg file (RFC 3533): where files were chained, and whether the last one is whole."""

import mmap
import os
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import IO

from blindsep.dsp.scratch import scratch_file

_FIRST_PAGE = re.compile(rb"OggS\x00\x02\x00{8}.{4}\x00{4}", re.S)
_LARGEST_PAGE = 2**16
_HEADER_BYTES, _LAST = 27, 4


def _is_ogg(file: IO[bytes]) -> bool:
    file.seek(0)
    return file.read(4) == b"OggS"


def _page_bytes(page: bytes) -> int:
    segments = int.from_bytes(page[_HEADER_BYTES - 1 : _HEADER_BYTES])
    return _HEADER_BYTES + segments + sum(page[_HEADER_BYTES : _HEADER_BYTES + segments])


def links(file: IO[bytes]) -> Iterator[IO[bytes]]:
    """Each link of a chain as a file of its own; any other file as it is."""
    if not _is_ogg(file):
        yield file
        return
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        firsts = [found.start() for found in _FIRST_PAGE.finditer(data)]
        # The first pages of streams that run side by side follow each other.
        starts = [
            start for before, start in pairwise(firsts) if start > before + _page_bytes(data[before : before + 512])
        ]
        if not starts:
            yield file
        for start, stop in pairwise([0, *starts, len(data)] if starts else []):
            with scratch_file() as link:
                link.writelines(data[at : min(at + 2**20, stop)] for at in range(start, stop, 2**20))
            with link:
                yield link


def is_cut(file: IO[bytes]) -> bool:
    """Ogg states no length, but a whole file ends with a whole page that says so."""
    if not _is_ogg(file):
        return False
    file.seek(max(0, file.seek(0, os.SEEK_END) - _LARGEST_PAGE))
    page = b"".join(file.read().rpartition(b"OggS\0")[1:])
    return len(page) < _page_bytes(page) or not page[5] & _LAST
